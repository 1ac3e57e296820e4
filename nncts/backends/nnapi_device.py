"""The one device of an NNAPI library that is under test."""

from ctypes import byref, c_bool, c_char_p, c_int64, c_uint32, c_void_p

from nncts.backends.nnapi_library import Library
from nncts.errors import BackendUnavailable, DriverCrash, DriverError

_REFERENCE = "nnapi-reference"


class Device:
    def __init__(self, library: Library, name: str | None) -> None:
        self._library = library
        self.is_reference = name == _REFERENCE
        """It is Android's own CPU code, which runs inside the runtime."""
        try:
            count = library.get(c_uint32, "_getDeviceCount")
            handles = [library.get(c_void_p, "_getDevice", index) for index in range(count)]
            devices = {self._text("Device_getName", handle): handle for handle in handles}
            # Left to choose, Android would quietly run on the CPU whatever the device cannot.
            if name is None or name not in devices:
                problem = "name a device" if name is None else f'no device is named "{name}"'
                raise BackendUnavailable(
                    f"{problem}; the library has: {', '.join(devices) or 'none'}",
                    'choose one with the option "device"',
                )
            self.handle, self.all_names = c_void_p(devices[name]), tuple(devices)
            self.level, self.description = library.level(), name
            if library.has("Device_getFeatureLevel"):
                self.level = library.get(c_int64, "Device_getFeatureLevel", self.handle)
            if library.has("Device_getVersion"):
                self.description += " " + self._text("Device_getVersion", devices[name])
        except (DriverError, DriverCrash) as error:
            raise BackendUnavailable(f"cannot list the devices: {error}") from None

    def supports(self, model: int, operation_count: int) -> list[bool]:
        """For each operation of the main graph."""
        supported = (c_bool * operation_count)()
        function = "Model_getSupportedOperationsForDevices"
        self._library.call(function, model, byref(self.handle), 1, supported)
        return list(supported)

    def lacks_extension(self, name: str) -> bool:
        function = "Device_getExtensionSupport"
        library = self._library
        return library.has(function) and not library.get(
            c_bool, function, self.handle, name.encode()
        )

    def wait(self) -> None:
        """Until the driver is alive, where the library can. Raises DriverCrash if it stays dead."""
        if self._library.has("Device_wait"):
            self._library.call("Device_wait", self.handle)

    def _text(self, function: str, device: int) -> str:
        text: bytes = self._library.get(c_char_p, function, device) or b""
        return text.decode(errors="backslashreplace")
