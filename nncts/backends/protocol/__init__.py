"""Both ends of the driver protocol, which `docs/protocol.md` describes."""
