"""The project folder. `docs/project-format.md` describes what is in it."""
