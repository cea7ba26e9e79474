"""The window. It only draws: `Session` carries every request to the engine and back."""
