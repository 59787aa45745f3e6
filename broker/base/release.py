"""Which release this code is."""

# Spelt out, since a checkout's installed metadata keeps the version that it was installed with.
# A test holds pyproject.toml, CITATION.cff and the deployment files to this one.
VERSION = "0.4.0"
RELEASE = f"fluxbroker {VERSION}"  # with the name, no spreadsheet takes it for a date
