"""The `drive-stack` command: arguments only. Commands import their work when called, to start fast."""
