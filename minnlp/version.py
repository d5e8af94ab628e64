"""The version of this release. The build and `minnlp --version` both read it here."""

VERSION = "0.3.0"
