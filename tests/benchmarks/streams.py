"""Decoding C37.118 against pyc37; then 500 PMUs at 60 frames a second, received on one core."""

import itertools
import math
import multiprocessing
import os
import selectors
import socket
import struct
import time
from contextlib import suppress

import numpy as np
import psutil
from pyc37.frame import CommonFrame

from gridward.pmu.c37.capture import decode_capture
from gridward.pmu.c37.concentrator import Concentrator
from gridward.pmu.c37.configuration import Configuration, Format, Phasor, Pmu
from gridward.pmu.c37.configuration_frames import ConfigurationReader, pack_configuration
from gridward.pmu.c37.decoding import Decoder
from gridward.pmu.c37.frames import Command, Kind, Splitter, body_of, id_code_of, pack
from gridward.pmu.c37.source import Source
from tests.benchmarks.harness import duration, one_core, print_table, seconds_each

RATE = 60
PHASORS = 6
FLEET = 500
WARM_UP_S, MEASURED_S = 6, 30
POLAR_FLOATS = Format.POLAR | Format.FLOAT_PHASORS


def configuration(pmus, form=POLAR_FLOATS):
    phasors = tuple(Phasor(f"P{it}", it >= 3, scale=9.0) for it in range(PHASORS))
    return Configuration(10**6, RATE, tuple(Pmu(f"S{it}", it + 1, form, phasors) for it in pmus))


def body(pmu_count, form=POLAR_FLOATS):
    is_float = Format.FLOAT_PHASORS in form
    phasor = struct.pack(">ff", 134e3, 0.5) if is_float else struct.pack(">hh", 14_635, -7318)
    return (bytes(2) + phasor * PHASORS + bytes(4)) * pmu_count


def data_frame(id_code, content, tick):
    return pack(Kind.DATA, id_code, content, tick // RATE, tick % RATE * 10**6 // RATE)


def decoding_row(pmu_count, form, form_name):
    """Each side checks the CRC, and gives the time and the phasors in volts."""
    (described,) = pack_configuration(configuration(range(pmu_count), form), Kind.CONFIG_2, 1)
    ours, theirs = ConfigurationReader().read(described), CommonFrame.convert2frame(described)
    ticks = range(10**11, 10**11 + 6000 // pmu_count)
    frames = [data_frame(1, body(pmu_count, form), it) for it in ticks]
    capture, few = b"".join([described, *frames]), frames[: max(2, len(frames) // 30)]
    splitter, decoder = Splitter(), Decoder([ours])

    def frame_by_frame():
        for data in few:
            for frame in splitter.feed(data)[0]:
                result = ours.time_s(frame), decoder.decode(frame)
        return result

    def pyc37():
        for data in few:
            frame = CommonFrame.convert2frame(data, theirs)
            # Its get_measurements takes time that grows faster than the number of PMUs.
            result = frame.get_soc(), frame.get_phasors()
        return result

    size, angle_rad = np.reshape(pyc37()[1], (-1, 2))[-1]
    assert abs(frame_by_frame()[1][0, -1] / (size * np.exp(1j * angle_rad)) - 1) < 1e-6
    single_s, batch_s, peer_s = seconds_each(frame_by_frame, lambda: decode_capture(capture), pyc37)
    single_s, batch_s, peer_s = single_s / len(few), batch_s / len(frames), peer_s / len(few)
    return [
        f"{pmu_count}, {form_name}",
        duration(peer_s),
        *(f"{duration(it)} ({peer_s / it:.0f}x)" for it in (single_s, batch_s)),
    ]


def send_fleet(listener, streams):
    """Every stream from one process, on a core other than the receiver's if there is one."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    each = FLEET // streams
    content, started, selector = body(each), {}, selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    for tick in itertools.count(math.ceil(time.time() * RATE)):
        while (wait_s := tick / RATE - time.time()) > 0:
            for key, _ in selector.select(wait_s):
                if key.fileobj is listener:
                    client = listener.accept()[0]
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    selector.register(client, selectors.EVENT_READ, Splitter())
                    continue
                for frame in key.data.feed(key.fileobj.recv(1024))[0]:
                    id_code, command = id_code_of(frame), int.from_bytes(body_of(frame))
                    if command == Command.STOP:
                        return
                    if command == Command.START:
                        started[key.fileobj] = id_code
                    elif command == Command.CONFIG_3:
                        pmus = configuration(range(id_code * each, (id_code + 1) * each))
                        key.fileobj.sendall(*pack_configuration(pmus, Kind.CONFIG_3, id_code))
        for client, id_code in started.items() if len(started) == streams else ():
            with suppress(ConnectionError):
                client.sendall(data_frame(id_code, content, tick))


def receive_fleet(port, streams):
    """The reader takes, and so decodes, each frame as soon as it is released."""
    sources = [Source(str(it), "127.0.0.1", port, it) for it in range(streams)]
    process, delays_s, memory_mib = psutil.Process(), [], []
    with one_core(), Concentrator(sources) as pdc:
        start_s = time.time() + WARM_UP_S
        while time.time() < start_s:
            frames = pdc.read(1)
        assert len(frames.channels) == FLEET * PHASORS
        first_s, cpu_s, whole = frames.time_s[-1], time.process_time(), 0
        for part in range(3):
            while time.time() < start_s + part * MEASURED_S / 2:
                frames = pdc.read(10)
                whole += np.isfinite(frames.phasors).all(axis=1).sum()
                delays_s.append(time.time() - frames.time_s[0])
            memory_mib.append(process.memory_info().rss / 2**20)
        return [
            f"{streams} of {FLEET // streams}",
            f"{(time.process_time() - cpu_s) / MEASURED_S:.0%}",
            f"{whole:,} of {round((frames.time_s[-1] - first_s) * RATE):,}",
            duration(np.quantile(delays_s, 0.99)),
            ", ".join(f"{it:.1f}" for it in memory_mib),
        ]


def fleet_row(streams):
    context = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", 0), backlog=FLEET) as listener:
        sender = context.Process(target=send_fleet, args=(listener, streams), daemon=True)
        sender.start()
        try:
            with context.Pool(1) as pool:
                return pool.apply(receive_fleet, (listener.getsockname()[1], streams))
        finally:
            sender.kill()


def main():
    forms = [(POLAR_FLOATS, "polar floats"), (Format(0), "rectangular integers")]
    with one_core():
        print_table(
            f"Decoding a C37.118 data frame, with {PHASORS} phasors a PMU",
            ["PMUs in a frame", "pyc37", "Frame by frame", "A whole capture"],
            (decoding_row(count, *form) for count in (1, 4, 20) for form in forms),
        )
    print_table(
        f"{FLEET} PMUs at {RATE} frames a second over TCP, for {MEASURED_S} s",
        [
            "Streams of PMUs",
            "Share of one core",
            "Whole frames",
            "Delay, 99th percentile",
            "MiB at the start, middle and end",
        ],
        map(fleet_row, [4, FLEET]),
    )
