"""Keeping passwords and tokens out of everything but the request that needs them.

A scene is known by its public URL, which has neither user info nor a signature. The full URL is
held in memory, and once the scene joins a project, in a file that only the user can read.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from platformdirs import user_data_path

from rsretrieval_gui.core.files import writing
from rsretrieval_gui.imagery.paths import is_url

# A URL that has been taken for a path has lost a slash.
URL_IN_TEXT = re.compile(r"\b[a-z][a-z0-9]+:[/\\]\S*[^\s.,:;'\")]", re.I)
# The second form is a password with an unescaped delimiter, which no port number can be.
USER_INFO = re.compile(r"^(\w+:[/\\]+)(?:[^/?#]*|[^/?#:\[]*:(?!\d*(?:[/?#]|$)).*)@")
SECRET = re.compile(
    r".*(token|secret|passw|pwd|signature|credential|jwt|hmac|session).*|(.*[-_])?o?auth.*"
    r"|(.*(api|app|access|account|client|licen[cs]e|private|subscription|user)[-_]?|rl)?key"
    r"|(.*[-_])?sig|sign|pass|hdnt[sl]|x-(amz|goog|oss)-.*",
    re.I,
)
"""Names of query parameters that grant access."""
SELECTOR = re.compile(r"key=.*\.(tiff?|jp2|ntf|png|jpe?g|nc|h5)|pass=(asc|desc)(ending)?", re.I)
"""Parameters that have such a name, but whose value shows that they choose the image."""
SIGNED = re.compile(
    r"exp|.*expir.*|policy|key-?(pair-?id|name)|.*access(key)?id|urlprefix|x-id|response-.*|q-.*"
    r"|nonce|md5|login|(a-)?user(name|id)?",
    re.I,
)
"""Parameters that come with a secret and change with it, as in S3, GCS and CloudFront URLs."""
SAS = re.compile(r"s([eiprstv]|dd|es|ip|pr|rt|s|k[estv]|k[ot]id|[au]oid|cid)|rsc[cdelt]", re.I)
"""The fields of an Azure shared access signature, whose secret is `sig`."""
OPAQUE = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20}", re.I)
"""A value that may be a token or an identifier. Only its digest is shown."""
DIGEST = re.compile(r"hidden-[0-9a-f]{12}")

_held: dict[str, str] = {}
"""Full URLs that are not on disk, by their public form."""


def public_url(path: str) -> str:
    """A URL without its secrets. The path of a file is returned as it is."""
    return _stripped(path) if is_url(path) else path


def _stripped(url: str) -> str:
    """Query parameters that may choose the image stay, in their order."""
    address, _, query = USER_INFO.sub(r"\1", url).partition("#")[0].partition("?")
    fields = [(unquote(field.partition("=")[0]), field) for field in query.split("&") if field]
    secret = {n for n, field in fields if SECRET.fullmatch(n) and not SELECTOR.fullmatch(field)}
    if secret:
        is_sas = "sig" in secret
        secret |= {n for n, _ in fields if SIGNED.fullmatch(n) or (is_sas and SAS.fullmatch(n))}
    kept = "&".join(_shown(field) for name, field in fields if name not in secret)
    return f"{address}?{kept}" if kept else address


def lasting_part(url: str) -> str:
    """What stays of a public URL even when a token of an unknown kind is renewed."""
    return DIGEST.sub("", url)


def without_secrets(text: str) -> str:
    """`text` with every URL in it made public."""
    return URL_IN_TEXT.sub(lambda url: _stripped(url[0]), text)


def full_url(url: str) -> str:
    """The URL to request for a public one: with the user's secrets, if there are any."""
    if held := _held.get(url):
        return held
    with suppress(OSError):
        return _access_file(url).read_text("utf-8")
    return url


def hold_access(path: str) -> str:
    """Let this process use the secrets of a URL, and return its public form. A path is kept."""
    if (public := public_url(path)) != path:
        _held[public] = path
    return public


@contextmanager
def trying_access(path: str) -> Iterator[str]:
    """As `hold_access`, but if the block fails, the secrets that were in use before still are."""
    public = public_url(path)
    before = _held.get(public)
    try:
        yield hold_access(path)
    except BaseException:
        _held.pop(public, None)
        if before:
            _held[public] = before
        raise


def keep_access(url: str) -> None:
    """Store the secrets that are held for a public URL, for this user's later runs."""
    if full := _held.get(url):
        with writing(_access_file(url), parents=True) as draft:
            draft.touch(0o600)
            draft.write_text(full, "utf-8")
        _held.pop(url, None)


def access_advice(url: str) -> str:
    """What to do about a public URL that could not be read."""
    cause = (
        "If it needs a password or token, none is stored for you on this machine"
        if full_url(url) == url
        else "Its password or token may be wrong or have expired"
    )
    return (
        f"{cause}: add the scene by its full URL, with Open URL or `rsretrieval index PROJECT "
        "URL`. A scene that is in the project keeps its index and marks."
    )


def _shown(field: str) -> str:
    name, equals, value = field.partition("=") if "=" in field else ("", "", field)
    if is_url(inner := unquote(value)):  # A proxy or a tile server names its source so.
        if (public := public_url(inner)) != inner:
            value = quote(public, safe="")
    elif OPAQUE.search(inner) and not SELECTOR.fullmatch(f"key={inner}"):
        value = f"hidden-{_digest(value)[:12]}"
    return name + equals + value


def _access_file(url: str) -> Path:
    return user_data_path("rsretrieval", appauthor=False) / "access" / _digest(url)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
