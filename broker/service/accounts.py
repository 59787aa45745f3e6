"""Who may use the web server: passwords, sessions and API tokens.

All of it is in the database, so a site's servers agree, and a change holds in all of them at once.
"""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from itsdangerous import BadSignature, Signer

from broker.base.errors import FluxbrokerError
from broker.store import accounts as stored
from broker.store.database import Connection, Database

MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS = 12, 1_000
SESSION = timedelta(days=14)
BROWSER_MEMORY = timedelta(days=365)  # from a browser's latest login
TOKEN_PREFIX = "fluxbroker_"  # tells ours from a token that a proxy in front of the server uses
GUESSING_WINDOW = timedelta(minutes=15)
# The tightest limit is for one name from one address, so that a stranger who reaches it does not
# lock the name's owner out. A browser in which the user has logged in before has only that limit,
# and a count of its own.
MAX_FAILURES = stored.Failures(of_both=5, of_address=30, of_name=100)

_NAME = re.compile(r"\w[\w.@+-]{0,63}")
_hasher = PasswordHasher()


class WrongLogin(FluxbrokerError):
    def __init__(self) -> None:
        super().__init__("the name or the password is wrong")


class TooManyGuesses(FluxbrokerError):
    def __init__(self) -> None:
        minutes = GUESSING_WINDOW // timedelta(minutes=1)
        super().__init__(f"too many logins have failed: try again in {minutes} minutes")


@dataclass(frozen=True)
class Visitor:
    name: str
    can_write: bool = True
    session: str | None = None  # of a browser: the digest by which it is stored
    # For a browser: what its forms must send back. Another site's page cannot know it.
    form_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Browser:
    """What a browser's cookies say of it."""

    secret: str = field(default="", repr=False)  # which it keeps from one login to the next
    session_cookie: str = field(default="", repr=False)


NEW_BROWSER = Browser()


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, password: str) -> str:
        """Returns the name as it is stored."""
        name, hashed = checked_name(name), _hash(password)
        with self._database.writing() as connection:
            if not stored.add_user(connection, name, hashed):
                raise FluxbrokerError(f"there is already a user {name!r}")
        return name

    def remove(self, name: str) -> None:
        """With their sessions and tokens. What they have marked stays, under their name."""
        with self._database.writing() as connection:
            stored.remove_user(connection, _known(connection, name))

    def set_password(self, name: str, password: str) -> None:
        """It ends the user's sessions, and lifts a limit that failed logins put on the name."""
        hashed = _hash(password)
        with self._database.writing() as connection:
            name = _known(connection, name)
            stored.set_password_hash(connection, name, hashed)
            stored.forget_failures(connection, _digest(name))

    def users(self) -> list[stored.User]:
        with self._database.reading() as connection:
            return stored.all_users(connection)

    def has_users(self) -> bool:
        with self._database.reading() as connection:
            return stored.has_users(connection)

    def log_in(self, name: str, password: str, address: str, browser: Browser = NEW_BROWSER) -> str:
        """Start a session in place of the browser's present one, and return its signed cookie."""
        with self._verified(name := _usual(name), password, address, browser) as connection:
            return _start_session(connection, name, browser)

    def change_password(
        self, name: str, password: str, new: str, address: str, browser: Browser
    ) -> str:
        """End all of the user's sessions, and return the cookie of a new one."""
        hashed = _hash(new)
        with self._verified(name, password, address, browser) as connection:
            stored.set_password_hash(connection, name, hashed)
            return _start_session(connection, name, browser)

    @contextmanager
    def _verified(
        self, name: str, password: str, address: str, browser: Browser
    ) -> Iterator[Connection]:
        """Give a transaction throughout which this is the user's password, or raise."""
        tried = _digest(name)  # people type their password there by mistake
        with self._database.writing() as connection:
            source = _count_guess(connection, name, address, browser)
            hashed = stored.password_hash(connection, name) if _NAME.fullmatch(name) else None
        try:  # an unknown name takes as long as a known one
            _hasher.verify(hashed or _decoy_hash(), _as_bytes(password))
        except VerificationError:
            raise WrongLogin from None
        with self._database.writing() as connection:
            if stored.password_hash(connection, name) != hashed:  # it was changed meanwhile
                raise WrongLogin
            stored.forget_failures(connection, tried, source)
            yield connection

    def log_out(self, cookie: str) -> None:
        with self._database.writing() as connection:
            _end_session(connection, cookie)

    def by_cookie(self, cookie: str) -> Visitor | None:
        with self._database.reading() as connection:
            if (session := _session_in(connection, cookie)) is None:
                return None
            if (name := stored.user_of_session(connection, _digest(session))) is None:
                return None
        return Visitor(name, session=_digest(session), form_key=_digest(f"forms {session}"))

    def add_token(self, name: str, label: str, *, can_write: bool) -> str:
        """Returns the token. Only its hash is kept."""
        token, label = TOKEN_PREFIX + secrets.token_urlsafe(), checked_name(label)
        with self._database.writing() as connection:
            name = _known(connection, name)
            if not stored.add_token(connection, name, label, _digest(token), can_write):
                raise FluxbrokerError(f"{name} already has a token {label!r}: revoke it first")
        return token

    def revoke_token(self, name: str, label: str) -> None:
        label = checked_name(label)
        with self._database.writing() as connection:
            if not stored.remove_token(connection, _known(connection, name), label):
                raise FluxbrokerError(f"{name} has no token {label!r}")

    def tokens(self) -> list[stored.Token]:
        with self._database.reading() as connection:
            return stored.all_tokens(connection)

    def by_token(self, token: str) -> Visitor | None:
        with self._database.writing() as connection:
            found = stored.use_token(connection, _digest(token))
        return Visitor(found.user, found.can_write) if found else None


def _count_guess(connection: Connection, name: str, address: str, browser: Browser) -> str:
    """Count a login as failed until it proves right, or refuse it. Returns whose count it joins."""
    digest = _digest(browser.secret)
    is_known = _NAME.fullmatch(name) and stored.knows_browser(connection, name, digest)
    source = digest if is_known else address
    so_far = stored.failures(connection, _digest(name), source, GUESSING_WINDOW)
    is_crowded = so_far.of_address >= MAX_FAILURES.of_address or (
        so_far.of_name >= MAX_FAILURES.of_name
    )
    if so_far.of_both >= MAX_FAILURES.of_both or (is_crowded and not is_known):
        raise TooManyGuesses
    stored.note_failure(connection, _digest(name), source)
    return source


def _start_session(connection: Connection, name: str, browser: Browser) -> str:
    _end_session(connection, browser.session_cookie)  # once replaced, no logout could end it
    session = secrets.token_urlsafe()
    stored.start_session(connection, name, _digest(session), SESSION)
    if browser.secret:
        stored.remember_browser(connection, name, _digest(browser.secret), BROWSER_MEMORY)
    key = stored.offer_cookie_key(connection, secrets.token_urlsafe())
    return _signer(key).sign(session).decode()


def _end_session(connection: Connection, cookie: str) -> None:
    if session := _session_in(connection, cookie):
        stored.end_session(connection, _digest(session))


def checked_name(text: str) -> str:
    """Of a user or a token. The refusal does not repeat it, since it may be a pasted secret."""
    name = _usual(text)
    if not _NAME.fullmatch(name) or name.startswith(TOKEN_PREFIX):
        raise FluxbrokerError(
            "a name has up to 64 letters, digits and the signs . _ @ + -, with no space, "
            f"and does not start with {TOKEN_PREFIX}"
        )
    return name


def check_password(password: str) -> None:
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS:
        raise FluxbrokerError(
            f"a password has from {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS:,} characters"
        )


def _usual(name: str) -> str:
    """A phone starts a name with a capital, and ends it with a space."""
    return unicodedata.normalize("NFKC", name).strip().lower()


def _known(connection: Connection, name: str) -> str:
    name = checked_name(name)
    if stored.password_hash(connection, name) is None:
        raise FluxbrokerError(f"there is no user {name!r}")
    return name


def _as_bytes(text: str) -> bytes:
    """Keyboards differ in how they spell a letter with an accent."""
    return unicodedata.normalize("NFKC", text).encode(errors="surrogatepass")


def _hash(password: str) -> str:
    check_password(password)
    return _hasher.hash(_as_bytes(password))


@cache
def _decoy_hash() -> str:
    return _hash(secrets.token_urlsafe())


def _digest(text: str) -> str:
    """Sessions and tokens are too random to guess, so they need no slow hash."""
    return hashlib.sha256(_as_bytes(text)).hexdigest()


def _signer(key: str) -> Signer:
    return Signer(key, digest_method=hashlib.sha256)


def _session_in(connection: Connection, cookie: str) -> str | None:
    key = stored.cookie_key(connection)
    try:
        return _signer(key).unsign(cookie).decode() if key else None
    except BadSignature:
        return None
