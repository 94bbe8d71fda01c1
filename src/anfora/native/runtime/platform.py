"""The part of the runtime that differs between systems. Only Linux is tested."""

from __future__ import annotations

import ctypes
import os
import platform
import sys

_STACK_RESERVE = 192 * 1024
"""Left unused at the end of the stack, for BLAS and for the deepest compiled frame."""
_ASSUMED_STACK = 256 * 1024
"""What a call may use where the system is not asked."""

_LINUX = f"""
declare i32 @madvise(ptr, i64, i32)
declare i64 @pthread_self()
declare i32 @pthread_getattr_np(i64, ptr)
declare i32 @pthread_attr_getstack(ptr, ptr, ptr)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_setspecific(i32, ptr)

; Huge pages make first use of a large block several times cheaper.
define void @anfora_advise_huge_pages(ptr %memory, i64 %bytes) {{
  %is_large = icmp uge i64 %bytes, 4194304
  br i1 %is_large, label %advise, label %done
advise:
  %address = ptrtoint ptr %memory to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, 65535
  %page = getelementptr i8, ptr %memory, i64 %gap
  %rest = sub i64 %bytes, 131072
  call i32 @madvise(ptr %page, i64 %rest, i32 14)
  br label %done
done:
  ret void
}}

; Each thread keeps its limit, since asking is slow on the main one. An address would not tell one
; thread from another: a small stack may be mapped where a large one was. The caller has the GIL.
@limit_key = internal global i32 -1

define ptr @anfora_stack_limit(ptr %here) {{
  %attributes = alloca [32 x i64]
  %stack_low = alloca ptr
  %stack_size = alloca i64
  %earlier_key = load i32, ptr @limit_key
  %is_first = icmp eq i32 %earlier_key, -1
  br i1 %is_first, label %make_key, label %recall
make_key:
  %key_status = call i32 @pthread_key_create(ptr @limit_key, ptr null)
  %has_no_key = icmp ne i32 %key_status, 0
  br i1 %has_no_key, label %assume, label %recall
recall:
  %key = load i32, ptr @limit_key
  %kept = call ptr @pthread_getspecific(i32 %key)
  %is_known = icmp ne ptr %kept, null
  br i1 %is_known, label %known, label %ask
known:
  ret ptr %kept
ask:
  %thread = call i64 @pthread_self()
  %status = call i32 @pthread_getattr_np(i64 %thread, ptr %attributes)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %assume, label %read
read:
  call i32 @pthread_attr_getstack(ptr %attributes, ptr %stack_low, ptr %stack_size)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %low = load ptr, ptr %stack_low
  %size = load i64, ptr %stack_size
  %half = lshr i64 %size, 1
  %is_small = icmp ult i64 %half, {_STACK_RESERVE}
  %reserve = select i1 %is_small, i64 %half, i64 {_STACK_RESERVE}
  %limit = getelementptr i8, ptr %low, i64 %reserve
  call i32 @pthread_setspecific(i32 %key, ptr %limit)
  ret ptr %limit
assume:
  %assumed = getelementptr i8, ptr %here, i64 -{_ASSUMED_STACK}
  ret ptr %assumed
}}
"""

_OTHER = f"""
define void @anfora_advise_huge_pages(ptr %memory, i64 %bytes) {{
  ret void
}}

define ptr @anfora_stack_limit(ptr %here) {{
  %assumed = getelementptr i8, ptr %here, i64 -{_ASSUMED_STACK}
  ret ptr %assumed
}}
"""

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_PAUSE = "void @llvm.x86.sse2.pause()" if _IS_X86 else "void @llvm.donothing()"
_WAITING = f"""
declare i32 @{_YIELD}()
declare {_PAUSE}

define void @anfora_yield() {{
  call i32 @{_YIELD}()
  ret void
}}

define void @anfora_pause() {{
  call {_PAUSE}
  ret void
}}
"""

RUNTIME = (_LINUX if sys.platform == "linux" else _OTHER) + _WAITING
"""The LLVM text that this system adds to `native/runtime/core.ll`."""
CLOCK_TYPE, CLOCKS_PER_SECOND = ("i32", 1000) if sys.platform == "win32" else ("i64", 10**6)
"""The result type of C's `clock`, and its ticks per second."""
_LIBRARIES = ("ucrtbase", "kernel32") if sys.platform == "win32" else (None,)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def process_symbol(name: str) -> int | None:
    """The address of a function of CPython or of the C library."""
    for library in (ctypes.pythonapi, *map(ctypes.CDLL, _LIBRARIES)):
        if hasattr(library, name):
            return ctypes.cast(getattr(library, name), ctypes.c_void_p).value
    return None
