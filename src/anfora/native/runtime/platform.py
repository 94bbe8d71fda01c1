"""The part of the runtime that differs between systems."""

from __future__ import annotations

import ctypes
import os
import sys
from functools import cache

_STACK_RESERVE = 192 * 1024
"""Left unused at the end of the stack, for BLAS and for the deepest compiled frame."""
_ASSUMED_STACK = 256 * 1024
"""What a call may use where the system is not asked."""

_LIMIT_WITHIN = f"""
define internal ptr @limit_within(ptr %low, i64 %size) {{
  %half = lshr i64 %size, 1
  %is_small = icmp ult i64 %half, {_STACK_RESERVE}
  %reserve = select i1 %is_small, i64 %half, i64 {_STACK_RESERVE}
  %limit = getelementptr i8, ptr %low, i64 %reserve
  ret ptr %limit
}}
"""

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
; thread from another: a small stack may be mapped where a large one was.
; Threads that race to make the key may each make one. Any of those will do.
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
  %limit = call ptr @limit_within(ptr %low, i64 %size)
  call i32 @pthread_setspecific(i32 %key, ptr %limit)
  ret ptr %limit
assume:
  %assumed = getelementptr i8, ptr %here, i64 -{_ASSUMED_STACK}
  ret ptr %assumed
}}
"""

_MACOS = """
declare ptr @pthread_self()
declare ptr @pthread_get_stackaddr_np(ptr)
declare i64 @pthread_get_stacksize_np(ptr)

define ptr @anfora_stack_limit(ptr %here) {
  %thread = call ptr @pthread_self()
  %high = call ptr @pthread_get_stackaddr_np(ptr %thread)
  %size = call i64 @pthread_get_stacksize_np(ptr %thread)
  %downwards = sub i64 0, %size
  %low = getelementptr i8, ptr %high, i64 %downwards
  %limit = call ptr @limit_within(ptr %low, i64 %size)
  ret ptr %limit
}
"""

_WINDOWS = """
declare void @GetCurrentThreadStackLimits(ptr, ptr)

define ptr @anfora_stack_limit(ptr %here) {
  %stack_low = alloca ptr
  %stack_high = alloca i64
  call void @GetCurrentThreadStackLimits(ptr %stack_low, ptr %stack_high)
  %low = load ptr, ptr %stack_low
  %high = load i64, ptr %stack_high
  %address = ptrtoint ptr %low to i64
  %size = sub i64 %high, %address
  %limit = call ptr @limit_within(ptr %low, i64 %size)
  ret ptr %limit
}
"""

_OTHER = f"""
define ptr @anfora_stack_limit(ptr %here) {{
  %assumed = getelementptr i8, ptr %here, i64 -{_ASSUMED_STACK}
  ret ptr %assumed
}}
"""

_NO_HUGE_PAGES = """
define void @anfora_advise_huge_pages(ptr %memory, i64 %bytes) {
  ret void
}
"""

_WAITING = """
declare i32 @{give_way}()
declare void @{pause}()

define void @anfora_yield() {{
  call i32 @{give_way}()
  ret void
}}

define void @anfora_pause() {{
  call void @{pause}()
  ret void
}}
"""

CLOCK_TYPE, CLOCKS_PER_SECOND = ("i32", 1000) if sys.platform == "win32" else ("i64", 10**6)
"""The result type of C's `clock`, and its ticks per second."""
_LIBRARIES = ("ucrtbase", "kernel32") if sys.platform == "win32" else (None,)
_INEXACT = "exp exp2 log log2 log10 pow sin cos tan asin acos atan atan2 sinh cosh tanh"
IMPLICIT_CALLS = [name + suffix for name in _INEXACT.split() for suffix in ("", "f")]
"""Functions that LLVM may call without declaring them, and whose results vary between libraries."""


def runtime_text(triple: str) -> str:
    """The LLVM text that a target adds to `native/runtime/core.ll`."""
    processor, vendor, system = triple.split("-")[:3]
    if system == "linux":
        own = _LINUX
    else:
        own = _NO_HUGE_PAGES + (
            _MACOS if vendor == "apple" else _WINDOWS if system == "windows" else _OTHER
        )
    waiting = _WAITING.format(
        give_way="SwitchToThread" if system == "windows" else "sched_yield",
        pause="llvm.x86.sse2.pause" if processor == "x86_64" else "llvm.donothing",
    )
    return _LIMIT_WITHIN + own + waiting


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _libraries() -> tuple[ctypes.CDLL, ...]:
    return ctypes.pythonapi, *map(ctypes.CDLL, _LIBRARIES)


def process_symbol(name: str) -> int | None:
    """The address of a function of CPython or of the C library that it uses."""
    for library in _libraries():
        if hasattr(library, name):
            return ctypes.cast(getattr(library, name), ctypes.c_void_p).value
    return None
