"""Stop signals, and the watchdog that ends the process if a native call blocks its shutdown."""

import faulthandler
import os
import signal
import threading

SHUTDOWN_TIMEOUT_SECONDS = 8.0  # `ros2 launch` sends SIGKILL 10 s after SIGINT

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopSignalHandler:
    """Records SIGINT and SIGTERM. rclpy's handler would shut down the context while a thread is publishing.

    While `raises_interrupt` is set, the first signal also raises KeyboardInterrupt. The first signal starts
    the shutdown watchdog, from a separate thread: Python defers handlers while the main thread is in a native
    call.
    """

    def __init__(self) -> None:
        self.is_stop_requested = False
        self.raises_interrupt = False
        read_descriptor, write_descriptor = os.pipe()
        os.set_blocking(write_descriptor, False)
        signal.set_wakeup_fd(write_descriptor, warn_on_full_buffer=False)
        threading.Thread(
            target=_start_watchdog_after_signal, args=(read_descriptor,), name="signals", daemon=True
        ).start()
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, self._on_signal)

    def begin_shutdown(self) -> None:
        """Ignore further signals, such as the second SIGINT of `ros2 launch`, and start the watchdog."""
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        if not self.is_stop_requested:
            _start_watchdog()

    def _on_signal(self, *_: object) -> None:
        self.is_stop_requested = True
        if self.raises_interrupt:
            self.raises_interrupt = False
            raise KeyboardInterrupt


def _start_watchdog_after_signal(read_descriptor: int) -> None:
    while os.read(read_descriptor, 1)[0] not in _STOP_SIGNALS:
        pass
    _start_watchdog()


def _start_watchdog() -> None:
    """After `SHUTDOWN_TIMEOUT_SECONDS`, print every thread's traceback and exit with 1, without the GIL."""
    faulthandler.dump_traceback_later(SHUTDOWN_TIMEOUT_SECONDS, exit=True)
