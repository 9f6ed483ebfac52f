"""Each command's options. A handler imports what it needs, so that `--help` is instant."""
