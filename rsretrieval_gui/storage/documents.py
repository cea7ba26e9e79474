"""Records as JSON."""

import msgspec
import numpy as np
from msgspec import Struct

from rsretrieval_gui.core.errors import RetrievalError


def to_json(record: Struct) -> bytes:
    """Refuses what could not be read back, such as a NaN: saving it would lose the whole file."""
    try:
        text = msgspec.json.encode(record, enc_hook=np.generic.item)
        msgspec.json.decode(text, type=type(record))
    except (msgspec.ValidationError, UnicodeEncodeError, TypeError) as error:
        raise RetrievalError(f"This can't be saved: {error}.") from error
    return text
