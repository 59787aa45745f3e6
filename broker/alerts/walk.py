"""A compiled walk through an Avro body, which keeps a few fields and steps over the rest.

It follows a program that `plan` makes from the writer's schema. Every read is checked against the
end of the body, and the number of steps is bounded, so no bytes can crash or hang it.
"""

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, inlined

# An instruction is (operation, null branch, column, argument). If the null branch is 0 or 1, the
# value sits in a two-way union with null. A column of −1 keeps nothing. SKIP steps over a run of
# such unions, all of one size, and its column is minus their number. ENUM is followed by an
# instruction for each of its symbols, whose argument is that symbol's `text_code`.
LONG, FLOAT, DOUBLE, BOOLEAN, BYTES, FIXED, UNION, JUMP, BLOCK, NEXT, ROW, SKIP, ENUM = range(13)
HEAD = 1024  # added to a column: the value goes to the head, not to the current row
GROUP, FLAGGED = range(
    2
)  # the first columns of a row; the second is positive if any of its flags is set
SHORT_TEXT_BYTES = 6  # as many as a float holds exactly

BROKEN, TOO_MANY_ROWS = -1, -2


def text_code(text: str) -> int:
    """The number that stands for short text in a row. Longer text is 0."""
    data = text.encode()
    return int.from_bytes(data, "little") if len(data) <= SHORT_TEXT_BYTES else 0


@inlined
def _byte(data: Ints, at: int) -> np.uint8:
    """An index that is unsigned spares the test for one that counts from the end."""
    return data[np.uint64(at)]  # type: ignore[no-any-return]


@inlined
def _long(data: Ints, at: int) -> tuple[int, int]:
    """A zig-zag integer and the position after it, which is past the end if there is none."""
    raw = np.uint64(0)
    for shift in range(0, 70, 7):
        if at >= len(data):
            break
        byte = _byte(data, at)
        at += 1
        raw |= np.uint64(byte & 0x7F) << np.uint64(shift)
        if byte < 0x80:
            return np.int64(raw >> np.uint64(1)) ^ -np.int64(raw & np.uint64(1)), at  # type: ignore[return-value]
    return 0, len(data) + 1


@inlined
def _bits(data: Ints, at: int, size: int) -> np.uint64:
    raw = np.uint64(0)
    for i in range(size):
        raw |= np.uint64(_byte(data, at + i)) << np.uint64(8 * i)
    return raw


@inlined
def _past(data: Ints, at: int, count: int, null: int, size: int) -> int:
    """The position after that many values that may be null, or one past the end."""
    for _ in range(count):
        if at >= len(data):
            return len(data) + 1
        if _byte(data, at) == 2 - 2 * null:
            at += 1 + size
        elif _byte(data, at) == 2 * null:
            at += 1
        else:
            return len(data) + 1
    return at


@compiled
def walk(
    program: Ints, data: Ints, at: int, rows: Floats, head: Floats, exact: Ints
) -> tuple[int, int]:
    """Read the record at `at`. Returns the number of rows, or a fault, and the record's end.

    A null stays NaN, and text becomes its `text_code`. `exact` has the head's integers with all
    their digits, and for text its start × 2³² + length.
    """
    left = np.zeros(64, dtype=np.int64)  # items to go, in each open array
    depth = step = 0
    row = -1
    head[:], exact[:] = np.nan, 0
    for _ in range(8 * (len(data) - at) + 2 * len(program) + 1):
        if step == len(program):
            return row + 1, at
        here = np.uint64(step)
        operation, null, column = program[here, 0], program[here, 1], program[here, 2]
        argument = program[here, 3]
        step += 1
        if operation == SKIP:
            at = _past(data, at, -column, null, argument)
            if at > len(data):
                break
            continue
        if null >= 0:
            if at >= len(data) or _byte(data, at) & 0xFD:
                break
            at += 1
            if _byte(data, at - 1) == 2 * null:
                continue
        whole, value = 0, 0.0
        if operation == BOOLEAN and at < len(data):  # a fixed size makes each of these one load
            value, at = float(_byte(data, at)), at + 1
        elif operation == FLOAT and at + 4 <= len(data):
            value, at = np.uint32(_bits(data, at, 4)).view(np.float32), at + 4  # type: ignore[assignment]
        elif operation == DOUBLE and at + 8 <= len(data):
            value, at = np.uint64(_bits(data, at, 8)).view(np.float64), at + 8  # type: ignore[assignment]
        elif operation in (FIXED, BOOLEAN, FLOAT, DOUBLE):  # unwanted, or cut short
            at += argument
        elif operation == LONG:
            whole, at = _long(data, at)
            value = whole
        elif operation == BYTES:
            size, at = _long(data, at)
            if not 0 <= size <= len(data) - at:
                break
            whole = (at << 32) + size
            value = _bits(data, at, size) if size <= SHORT_TEXT_BYTES else 0  # type: ignore[assignment]
            at += size
        elif operation == UNION:  # a jump for each branch follows
            branch, at = _long(data, at)
            if not 0 <= branch < argument:
                break
            step += branch
        elif operation == ENUM:
            symbol, at = _long(data, at)
            if not 0 <= symbol < argument:
                break
            value = program[step + symbol, 3]
            step += argument
        elif operation == JUMP:
            step = argument
        elif operation == BLOCK:
            count, at = _long(data, at)
            if count < 0:  # then a size in bytes follows
                count, at = -count, _long(data, at)[1]
            if count == 0:
                step = argument
            else:
                depth += 1
                left[depth] = count
        elif operation == NEXT:
            left[depth] -= 1
            step = argument + 1 if left[depth] else argument
            depth -= left[depth] == 0
        else:
            row += 1
            if row == len(rows):
                return TOO_MANY_ROWS, at
            for i in range(rows.shape[1]):
                rows[row, i] = np.nan
            rows[row, GROUP] = argument
        if at > len(data):
            break
        if column >= HEAD:
            head[column - HEAD], exact[column - HEAD] = value, whole
        elif row >= 0 and (column > FLAGGED or (column == FLAGGED and value > 0)):
            rows[np.uint64(row), np.uint64(column)] = value
    return BROKEN, at
