"""The system symbols that came after iOS 13 and macOS 10.15, or that iOS never had.

tests/audit/test_arrivals.py holds this table to the pinned headers. It is code and not YAML because
only code is in the key of an audit's step.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from torchkiln.apple.macho import Version, parse_version

# Such as a member of a class, or its vtable or type_info.
_STD = r"__Z(T[CISTV])?NK?St3__1\d+"
# By the releases of iOS and macOS, where 0 is not judged. Apple's own libc++ has some names a
# little before LLVM's headers say.
_TABLE = {
    ("never", "10.0"): "_dcabs1_",
    ("13.0", "10.15"): f"{_STD}__fs10filesystem.*",
    ("0", "11.0"): r"""_posix_spawnattr_set(_csm|nosmt)_np _proc_set(thread)?_(csm|no_smt)
        _pthread_jit_write_protect_np""",
    ("0", "12.0"): r"""__xpc_error_peer_code_signing_requirement _XPC_\w+_PREVENT_DEVICE_SLEEP
        _xpc_connection_set_peer_code_signing_requirement""",
    ("0", "14.0"): r"_xpc_listener_(?!set_peer)\w+",
    ("0", "14.4"): "_xpc_(listener|session)_set_peer_code_signing_requirement",
    ("14.0", "11.0"): rf"""___darwin_check_fd_set_overflow __dyld_shared_cache_contains_path
        _os_workgroup_\w+ _dispatch_workloop_set_os_workgroup _posix_spawnattr_[gs]etarchpref_np
        _p(read|write)v _strsignal_r _strtonum _proc_pidpath_audittoken _xpc_\w+_create_empty
        {_STD}__(libcpp|cxx)_atomic_(wait|monitor|notify_).*
        {_STD}__\w+_barrier_algorithm_base.*""",
    ("14.2", "11.0"): "_pthread_cpu_number_np",
    ("14.5", "11.3"): "_mach_task_is_self",
    ("15.0", "12.0"): f"""_backtrace_async _xpc_connection_copy_invalidation_reason
        {_STD}basic_((string|file)buf|[io]?stringstream|[io]fstream)Ic.*""",
    ("16.0", "13.0"): r"_freadlink _mk(fifo|nod)at _xpc_session_(?!set_target|set_peer)\w+",
    ("16.3", "13.3"): f"{_STD}to_charsEPcS0_[fde].* {_STD}__libcpp_verbose_abortEPKcz",
    ("16.4", "13.3"): r".*\$NEWLAPACK.*",
    ("17.0", "14.0"): rf"""_malloc_type_\w+ _xpc_session_set_target_queue _crc32_combine_(gen|op)
        {_STD}pmr.*""",
    ("17.4", "11.0"): "_pthread_jit_write_protect_supported_np",
    ("17.4", "11.4"): "_pthread_jit_write_with_callback_np",
    ("17.4", "12.1"): "_pthread_jit_write_freeze_callbacks_np",
    ("17.4", "14.4"): r"""_dispatch_allow_send_signals _os_sync_(wait_on|wake_by)_address.*
        _xpc_connection_set_peer_(?!code_signing)\w+_requirement""",
    ("18.0", "15.0"): rf"""___[a-z]+f16 _matrix_identity_half\w+ _os_unfair_lock_lock_with_flags
        _(at_)?quick_exit ___cxa_init_primary_exception
        __ZNSt13exception_ptr31__from_native_exception_pointerEPv
        {_STD}__(is_posix_terminal|get_ostream_file).*""",
    ("18.4", "15.4"): f"_strchrnul {_STD}bad_(function_call|expected_access).*",
    ("26.0", "26.0"): f"{_STD}__hash_memoryEPKvm",
}
_ANY = re.compile(
    "|".join(f"(?P<a{i}>{'|'.join(text.split())})" for i, text in enumerate(_TABLE.values()))
)


class Arrival(NamedTuple):
    """When a symbol appeared. None is never."""

    ios: Version | None
    macos: Version | None


def arrival_of(symbol: str) -> Arrival | None:
    if (found := _ANY.fullmatch(symbol)) and found.lastgroup:
        return Arrival(*map(parse_version, list(_TABLE)[int(found.lastgroup[1:])]))
    return None
