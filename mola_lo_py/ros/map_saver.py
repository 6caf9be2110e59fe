"""The whole map that `mapping.file` asks for, and ~/save_map. Neither the worker nor reception waits for the disk."""

import itertools
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.files.clouds import check_destination, write_cloud
from mola_lo_py.mapping import Fix, Snapshot, WholeMap
from mola_lo_py.odometry import LidarOdometry

log = logging.getLogger(__name__)

SERVICE = "~/save_map"


class MapSaver:
    """A reset and the node's end save the map too, but only a request replaces the file of another map."""

    def __init__(self, node: Node, config: Config) -> None:
        self._path = Path(config.mapping.file).expanduser().absolute()
        check_destination(self._path)
        if config.map and self._path.resolve() == Path(config.map).expanduser().resolve():
            raise InputError(f"mapping.file would replace {self._path}, which the node is localised in")
        self._map, self._lock = WholeMap(config, on_restart=self._on_restart), threading.Lock()
        self._writer = ThreadPoolExecutor(1)
        self._is_in_file = False
        """Whether the file holds the present map, at some stage. Only the writer touches this."""
        # A service answers from the thread that spins its node, so this one has a hidden node to itself.
        self._node = rclpy.create_node(
            f"_{node.get_name()}_saver",
            namespace=node.get_namespace(),
            use_global_arguments=False,
            start_parameter_services=False,
        )
        self._node.create_service(Trigger, node.resolve_service_name(SERVICE), self._on_request)

    def add(self, odometry: LidarOdometry, fix: Fix | None) -> None:
        with self._lock:
            self._map.add(odometry, fix)

    def serve(self, stop: threading.Event) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.2)
        executor.shutdown()

    def close(self) -> None:
        """Once no thread calls `add` or `serve`."""
        self._writer.submit(self._save_last, self._map.snapshot()).result()
        self._writer.shutdown()
        self._node.destroy_node()

    def _on_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        with self._lock:
            saving = self._writer.submit(self._save_requested, self._map.snapshot())
        response.success, response.message = saving.result()
        return response

    def _on_restart(self, earlier: Snapshot) -> None:
        self._writer.submit(self._save_earlier, earlier)

    def _save_requested(self, snapshot: Snapshot) -> tuple[bool, str]:
        outcome = _save(self._path, snapshot)
        self._is_in_file |= outcome[0]
        return outcome

    def _save_earlier(self, snapshot: Snapshot) -> None:
        self._is_in_file = False
        _save(self._unused_path(), snapshot)

    def _save_last(self, snapshot: Snapshot) -> None:
        _save(self._path if self._is_in_file or not self._path.exists() else self._unused_path(), snapshot)

    def _unused_path(self) -> Path:
        paths = (self._path.with_suffix(f".{number}{self._path.suffix}") for number in itertools.count(1))
        return next(path for path in paths if not path.exists())


def refuse_to_save(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
    response.message = "No whole map is kept, so that memory stays bounded. Start the node with mapping.file set."
    return response


def _save(path: Path, snapshot: Snapshot) -> tuple[bool, str]:
    """Whether it worked, and the line that was logged."""
    try:
        if not len(snapshot):
            raise InputError("no scan has been registered")
        points, intensities = snapshot.cloud()
        write_cloud(path, points, intensities)
    except (InputError, OSError) as error:
        log.error("%s", line := f"The map is not saved in {path}: {error}.")
        return False, line
    log.info("%s", line := f"Saved {len(points):,} points in {path}.")
    return True, line
