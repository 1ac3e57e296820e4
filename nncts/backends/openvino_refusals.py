from nncts.errors import DriverError


def classify(message: str) -> Exception:
    return DriverError(message)
