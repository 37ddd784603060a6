"""Walls that a Linux worker puts around itself before it loads student code. They cannot be taken down."""

import contextlib
import ctypes
import errno
import os
import socket
import stat
import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import psutil

from mlgrade.worker.protocol import Layers

SPARE_USERS = range(60578, 61184)  # a range that neither distributions nor systemd hand out
_SYSTEM = """/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/local/lib /usr/share /etc/ld.so.cache
/etc/localtime /etc/fonts /proc/self /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu
/sys/fs/cgroup /dev/urandom /dev/zero"""
_REFUSED_CALLS = "socket io_uring_setup shmget msgget semget mq_open add_key keyctl truncate ioprio_set"
# Landlock does not cover these. They seem to succeed, so that copying a file or starting a helper still works.
_IGNORED_CALLS = """setsid setpgid setpriority sched_setaffinity sched_setscheduler sched_setattr chmod fchmod
fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat setxattr lsetxattr fsetxattr removexattr
lremovexattr fremovexattr"""
_IGNORED_NEW_CALLS = [452, 463, 466, 469]  # their successors, which older libseccomp cannot name
_SIGNAL_CALLS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open"
_SIGNAL_SCOPE_ABI = 6
_OPENAT2 = 437
NETWORK, SHARED_FOLDERS = "use the network", "write to shared temporary folders"


@cache
def _libraries() -> list[Path]:
    """What Python needs to read. Not all of sys.path: an editable install puts the course on it."""
    homes = [Path(prefix, part) for prefix in {sys.prefix, sys.base_prefix} for part in ("bin", "lib", "pyvenv.cfg")]
    packages = [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    paths = [*homes, *packages, Path(sysconfig.get_path("stdlib")), Path(__file__).parent.parent]
    return [path.resolve() for path in paths if path.exists()]


def _open_to_all(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IROTH) and all(up.stat().st_mode & stat.S_IXOTH for up in path.parents)


@cache
def _landlock_abi() -> int:
    import py_landlock

    try:
        return int(py_landlock.get_abi_version())
    except py_landlock.LandlockError:
        return 0


def is_portable() -> bool:
    """Whether to do without forks, resource limits and the boundary, as on macOS and Windows."""
    return sys.platform != "linux" or bool(os.environ.get("MLGRADE_PORTABLE"))


def available_layers() -> Layers:
    return Layers() if is_portable() else _linux_layers()


@cache
def _linux_layers() -> Layers:
    try:
        import pyseccomp

        seccomp = pyseccomp.get_api() > 0
    except (ImportError, OSError, RuntimeError):
        seccomp = False
    user = os.geteuid() == 0 and all(map(_open_to_all, _libraries()))
    return Layers(user=user, landlock=_landlock_abi() > 0, seccomp=seccomp)


def missing_features(layers: Layers) -> list[str]:
    """What this machine would need for each layer that it lacks."""
    if is_portable():
        return ["Linux"]
    missing = [] if layers.seccomp else ["libseccomp (the package libseccomp2)"]
    if not layers.landlock:
        if layers.user:
            instead = "those files closed to other users (chmod o-rwx on a folder above them)"
        elif os.geteuid():
            instead = "root, to give student code a user of its own"
        else:
            instead = f"a Python that other users can read, which {sys.executable} is not"
        missing.append(f"Landlock (Linux 5.13 or later), or else {instead}")
    return missing


def spare_user(pid: int) -> int:
    return SPARE_USERS[pid % len(SPARE_USERS)]


def limit_resources(memory_mb: int) -> None:
    if is_portable():
        return
    import resource

    # RLIMIT_DATA, because torch reserves far more address space than it uses.
    data = psutil.Process().memory_info().data + (memory_mb << 20)
    for kind, wanted in (
        (resource.RLIMIT_DATA, data),
        (resource.RLIMIT_FSIZE, 2**30),
        (resource.RLIMIT_CORE, 0),
    ):
        with contextlib.suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(kind, (wanted, wanted))
    with contextlib.suppress(OSError):  # if the container runs out of memory, this process goes first
        Path("/proc/self/oom_score_adj").write_text("1000")


def enter(layers: Layers, scratch: Path, judge_pid: int, readable: Sequence[str] = ()) -> None:
    """A layer that the kernel refuses is skipped here; the canary finds out what that leaves open."""
    if layers.seccomp:
        _linux_layers()  # libseccomp cannot be found from inside the other layers
    if layers.user:
        with contextlib.suppress(OSError):
            _become(spare_user(os.getpid()), scratch)
    if layers.landlock:
        _restrict_files(scratch, readable)
    if layers.seccomp:
        with contextlib.suppress(OSError):
            signals_are_scoped = os.getuid() in SPARE_USERS or (
                layers.landlock and _landlock_abi() >= _SIGNAL_SCOPE_ABI
            )
            _restrict_calls(None if signals_are_scoped else judge_pid)
    if layers.landlock and os.geteuid() == 0:
        _drop_capabilities()


def _become(user: int, scratch: Path) -> None:
    os.setgroups([])
    os.setgid(user)
    os.chown(scratch, user, user)
    os.setuid(user)
    os.umask(0o077)
    no_new_privileges, dumpable = 38, 4
    for option in (no_new_privileges, dumpable):  # being dumpable keeps /proc/self readable
        ctypes.CDLL(None).prctl(option, 1, 0, 0, 0)


def _drop_capabilities() -> None:
    header, no_capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None).capset(header, no_capabilities):
        raise OSError("could not drop root's capabilities")


def _restrict_files(scratch: Path, readable: Sequence[str]) -> None:
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False).allow_read_write(scratch).add_path_rule(scratch, access=AccessFs.REFER)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    for path in [*_libraries(), *map(Path, [*_SYSTEM.split(), *readable])]:
        if os.path.exists(path):
            listing = AccessFs.READ_DIR if path.is_dir() else AccessFs(0)
            rules.add_path_rule(path, access=AccessFs.READ_FILE | AccessFs.EXECUTE | listing)
    rules.apply()


def _restrict_calls(shielded_pid: int | None) -> None:
    import pyseccomp as seccomp

    calls = seccomp.SyscallFilter(seccomp.ALLOW)
    refuse, ignore = seccomp.ERRNO(errno.EPERM), seccomp.ERRNO(0)
    for name in _REFUSED_CALLS.split():
        calls.add_rule(refuse, name)
    for call in [*_IGNORED_CALLS.split(), *_IGNORED_NEW_CALLS]:
        with contextlib.suppress(OSError):  # not every architecture has them all
            calls.add_rule(ignore, call)
    # Before ABI 3, Landlock lets a file that is opened for reading be emptied. openat2's flags are out of sight.
    calls.add_rule(seccomp.ERRNO(errno.ENOSYS), _OPENAT2)
    for name, flags in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            with contextlib.suppress(OSError):
                emptying = seccomp.Arg(flags, seccomp.MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC)
                calls.add_rule(seccomp.ERRNO(errno.EACCES), name, emptying)
    calls.add_rule(refuse, "prlimit64", seccomp.Arg(0, seccomp.NE, 0))
    if shielded_pid:
        # The kernel cannot confine signals: spare the judge, the fork server, and whole groups.
        calls.add_rule(refuse, "pidfd_send_signal")
        for name in _SIGNAL_CALLS.split():
            calls.add_rule(refuse, name, seccomp.Arg(0, seccomp.MASKED_EQ, 1 << 31, 1 << 31))
            for pid in {shielded_pid, os.getppid()}:
                calls.add_rule(refuse, name, seccomp.Arg(0, seccomp.MASKED_EQ, 0xFFFFFFFF, pid))
    calls.load()
    # Path.touch() creates a file only if setting its time fails.
    os.utime = lambda path, *_, dir_fd=None, **__: os.stat(path, dir_fd=dir_fd) and None


def canary(secrets: list[str], private_folder: str, shared_folder: str, judge_pid: int) -> list[str]:
    """Try, harmlessly, what student code must not be able to do; list what worked."""

    def read(path: str) -> None:
        if os.path.isdir(path):
            os.listdir(path)
        else:
            open(path, "rb").close()

    attempts: dict[str, Callable[[], None]] = {
        **{f"read {path}": partial(read, path) for path in secrets},
        "write to the judge's files": lambda: open(Path(private_folder, "canary"), "x").close(),
        "signal the judge": lambda: os.kill(judge_pid, 0) if os.name == "posix" else None,
        SHARED_FOLDERS: lambda: open(Path(shared_folder, "canary"), "x").close(),
        NETWORK: lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM).close(),
    }
    possible = []
    for description, attempt in attempts.items():
        with contextlib.suppress(OSError):
            attempt()
            possible.append(description)
    return possible
