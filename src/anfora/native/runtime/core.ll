; The runtime: pooled, counted blocks of memory, tapes and tables.
; `native/runtime/platform.py` adds to it. `llvm/runtime.py`, `llvm/tables.py`,
; `ops/differentiation/tape.py` and `native/runtime/kept_memory.py` know these layouts too.

; count, size class, previous, next, Python owner, what malloc gave, kind (`KIND_TAPE`...), audit
%header = type { i64, i64, ptr, ptr, ptr, ptr, i64, i64 }
; A tape's records lie in segments, which are blocks of equal size, so that growth never moves them.
; header, length, table of segments, its capacity, record bytes, log2 records per segment, blocks
; per record
%tape = type { %header, i64, ptr, i64, i64, i64, i64 }
; header, capacity, columns, columns of blocks, first companion; for a companion the next one, its
; level and its epoch; the Python object made of it
%table = type { %header, i64, i64, i64, ptr, ptr, i64, i64, ptr }

; Freed blocks wait here by size class, because fresh pages cost ten times what reused ones do.
@pool = internal global [256 x ptr] zeroinitializer
@pooled_bytes = internal global i64 0
@pool_lock = internal global i64 0
; Set from when memory runs out until a call ends. Freed blocks then go back to the system.
@is_starved = internal global i8 0

; Null, unless `native/runtime/audit.py` has given the size of its red zones, and what to call as a
; block is allocated, exported and freed.
%auditor = type { i64, ptr, ptr, ptr }
@anfora_auditor = global ptr null

declare ptr @malloc(i64)
declare void @free(ptr)
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.umax.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare ptr @PyCapsule_New(ptr, ptr, ptr)
declare ptr @PyCapsule_GetPointer(ptr, ptr)
declare void @Py_IncRef(ptr)

define internal void @lock_pool() alwaysinline {
  br label %try
try:
  %was = atomicrmw xchg ptr @pool_lock, i64 1 acquire
  %is_ours = icmp eq i64 %was, 0
  br i1 %is_ours, label %done, label %wait
wait:
  call void @anfora_yield()
  br label %try
done:
  ret void
}

define internal void @unlock_pool() alwaysinline {
  store atomic i64 0, ptr @pool_lock release, align 8
  ret void
}

; Classes are four to each power of two: class 4p + q holds (5 + q) << (p - 2) bytes.
define internal i64 @class_bytes(i64 %class) alwaysinline {
  %quarter = and i64 %class, 3
  %power = lshr i64 %class, 2
  %steps = add i64 %quarter, 5
  %shift = sub i64 %power, 2
  %bytes = shl i64 %steps, %shift
  ret i64 %bytes
}

define i64 @anfora_class_for(i64 %bytes) alwaysinline {
  %enough = call i64 @llvm.umax.i64(i64 %bytes, i64 64)
  %last = sub i64 %enough, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %last, i1 true)
  %power = sub i64 63, %zeros
  %shift = sub i64 %power, 2
  %top = lshr i64 %last, %shift
  %quarter = and i64 %top, 3
  %base = shl i64 %power, 2
  %class = or i64 %base, %quarter
  ret i64 %class
}

; If the system has no memory, this gives it what the pool holds, and asks again.
define internal ptr @obtain(i64 %bytes) {
start:
  %first = call ptr @malloc(i64 %bytes)
  %failed = icmp eq ptr %first, null
  br i1 %failed, label %starve, label %done
done:
  ret ptr %first
starve:
  store atomic i8 1, ptr @is_starved monotonic, align 1
  call void @lock_pool()
  br label %look
look:
  %class = phi i64 [ 0, %starve ], [ %class, %give_back ], [ %class.next, %next_class ]
  %shelf = getelementptr ptr, ptr @pool, i64 %class
  %block = load ptr, ptr %shelf
  %is_empty = icmp eq ptr %block, null
  br i1 %is_empty, label %next_class, label %give_back
give_back:
  %block.next = getelementptr %header, ptr %block, i32 0, i32 3
  %rest = load ptr, ptr %block.next
  store ptr %rest, ptr %shelf
  %block.raw = getelementptr %header, ptr %block, i32 0, i32 5
  %raw = load ptr, ptr %block.raw
  call void @free(ptr %raw)
  br label %look
next_class:
  %class.next = add i64 %class, 1
  %has_more = icmp ult i64 %class.next, 256
  br i1 %has_more, label %look, label %again
again:
  store i64 0, ptr @pooled_bytes
  call void @unlock_pool()
  %second = call ptr @malloc(i64 %bytes)
  ret ptr %second
}

; The context starts with a header that closes the ring of the call's live blocks.
define ptr @anfora_allocate(ptr %context, i64 %bytes) {
start:
  %auditor = load ptr, ptr @anfora_auditor
  %is_audited = icmp ne ptr %auditor, null
  br i1 %is_audited, label %guard, label %look
guard:
  %guard_bytes = load i64, ptr %auditor
  %guarded = add i64 %bytes, %guard_bytes
  br label %look
look:
  %wanted = phi i64 [ %bytes, %start ], [ %guarded, %guard ]
  %class = call i64 @anfora_class_for(i64 %wanted)
  %size = call i64 @class_bytes(i64 %class)
  %shelf = getelementptr ptr, ptr @pool, i64 %class
  call void @lock_pool()
  %spare = load ptr, ptr %shelf
  %is_empty = icmp eq ptr %spare, null
  br i1 %is_empty, label %ask, label %reuse
reuse:
  %spare.next = getelementptr %header, ptr %spare, i32 0, i32 3
  %rest = load ptr, ptr %spare.next
  store ptr %rest, ptr %shelf
  %pooled = load i64, ptr @pooled_bytes
  %less = sub i64 %pooled, %size
  store i64 %less, ptr @pooled_bytes
  call void @unlock_pool()
  br label %found
ask:
  call void @unlock_pool()
  %padded = add i64 %size, 128
  %raw = call ptr @obtain(i64 %padded)
  %failed = icmp eq ptr %raw, null
  br i1 %failed, label %none, label %align
none:
  ret ptr null
align:
  call void @anfora_advise_huge_pages(ptr %raw, i64 %padded)
  %address = ptrtoint ptr %raw to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, 63
  %fresh = getelementptr i8, ptr %raw, i64 %gap
  %fresh.class = getelementptr %header, ptr %fresh, i32 0, i32 1
  store i64 %class, ptr %fresh.class
  %fresh.raw = getelementptr %header, ptr %fresh, i32 0, i32 5
  store ptr %raw, ptr %fresh.raw
  %fresh.audit = getelementptr %header, ptr %fresh, i32 0, i32 7
  store i64 0, ptr %fresh.audit
  br label %found
found:
  %block = phi ptr [ %spare, %reuse ], [ %fresh, %align ]
  br i1 %is_audited, label %audit, label %link
audit:
  %auditor.allocated = getelementptr %auditor, ptr %auditor, i32 0, i32 1
  %allocated = load ptr, ptr %auditor.allocated
  call i32 %allocated(ptr %block, i64 %bytes)
  br label %link
link:
  store i64 1, ptr %block
  %block.owner = getelementptr %header, ptr %block, i32 0, i32 4
  store ptr null, ptr %block.owner
  %block.kind = getelementptr %header, ptr %block, i32 0, i32 6
  store i64 0, ptr %block.kind
  %context.next = getelementptr %header, ptr %context, i32 0, i32 3
  %first = load ptr, ptr %context.next
  %block.previous = getelementptr %header, ptr %block, i32 0, i32 2
  store ptr %context, ptr %block.previous
  %block.next = getelementptr %header, ptr %block, i32 0, i32 3
  store ptr %first, ptr %block.next
  %first.previous = getelementptr %header, ptr %first, i32 0, i32 2
  store ptr %block, ptr %first.previous
  store ptr %block, ptr %context.next
  ret ptr %block
}

define internal void @unlink(ptr %block) alwaysinline {
  %block.previous = getelementptr %header, ptr %block, i32 0, i32 2
  %previous = load ptr, ptr %block.previous
  %block.next = getelementptr %header, ptr %block, i32 0, i32 3
  %next = load ptr, ptr %block.next
  %previous.next = getelementptr %header, ptr %previous, i32 0, i32 3
  store ptr %next, ptr %previous.next
  %next.previous = getelementptr %header, ptr %next, i32 0, i32 2
  store ptr %previous, ptr %next.previous
  ret void
}

define internal void @tell_auditor(i64 %field, ptr %block) alwaysinline {
  %auditor = load ptr, ptr @anfora_auditor
  %is_audited = icmp ne ptr %auditor, null
  br i1 %is_audited, label %tell, label %done
tell:
  %place = getelementptr ptr, ptr %auditor, i64 %field
  %function = load ptr, ptr %place
  call i32 %function(ptr %block)
  br label %done
done:
  ret void
}

; Tells the auditor that a Python object now owns a block.
define void @anfora_note_owner(ptr %block) {
  call void @tell_auditor(i64 2, ptr %block)
  ret void
}

; The bytes of data that a block has room for.
define i64 @anfora_room_in(ptr %block) {
  %block.class = getelementptr %header, ptr %block, i32 0, i32 1
  %class = load i64, ptr %block.class
  %size = call i64 @class_bytes(i64 %class)
  ret i64 %size
}

; The pool keeps up to 512 MiB.
define internal void @recycle(ptr %block) {
  call void @tell_auditor(i64 3, ptr %block)
  %block.class = getelementptr %header, ptr %block, i32 0, i32 1
  %class = load i64, ptr %block.class
  %size = call i64 @class_bytes(i64 %class)
  call void @lock_pool()
  %pooled = load i64, ptr @pooled_bytes
  %more = add i64 %pooled, %size
  %is_full = icmp ugt i64 %more, 536870912
  %starved = load atomic i8, ptr @is_starved monotonic, align 1
  %is_starved = trunc i8 %starved to i1
  %is_unwanted = or i1 %is_full, %is_starved
  br i1 %is_unwanted, label %give_back, label %keep
give_back:
  call void @unlock_pool()
  %block.raw = getelementptr %header, ptr %block, i32 0, i32 5
  %raw = load ptr, ptr %block.raw
  call void @free(ptr %raw)
  ret void
keep:
  store i64 %more, ptr @pooled_bytes
  %shelf = getelementptr ptr, ptr @pool, i64 %class
  %rest = load ptr, ptr %shelf
  %block.next = getelementptr %header, ptr %block, i32 0, i32 3
  store ptr %rest, ptr %block.next
  store ptr %block, ptr %shelf
  call void @unlock_pool()
  ret void
}

; Gives a block that holds no others back to the pool.
define void @anfora_free(ptr %block) {
  call void @unlink(ptr %block)
  call void @recycle(ptr %block)
  ret void
}

; Moves the live blocks of another context, which has some, into this one's ring.
define void @anfora_adopt_blocks(ptr %context, ptr %other) {
  %other.previous = getelementptr %header, ptr %other, i32 0, i32 2
  %last = load ptr, ptr %other.previous
  %other.next = getelementptr %header, ptr %other, i32 0, i32 3
  %first = load ptr, ptr %other.next
  %context.next = getelementptr %header, ptr %context, i32 0, i32 3
  %rest = load ptr, ptr %context.next
  store ptr %first, ptr %context.next
  %first.previous = getelementptr %header, ptr %first, i32 0, i32 2
  store ptr %context, ptr %first.previous
  %last.next = getelementptr %header, ptr %last, i32 0, i32 3
  store ptr %rest, ptr %last.next
  %rest.previous = getelementptr %header, ptr %rest, i32 0, i32 2
  store ptr %last, ptr %rest.previous
  ret void
}

; A call's context is followed by a list of spare blocks for each size class from 23 to 46, which is
; up to 3.5 KiB. Those stay in its ring, and each points to the next by its first word of data.
define internal ptr @spares_of(ptr %context, i64 %class) alwaysinline {
  %number = sub i64 %class, 23
  %lists = getelementptr %header, ptr %context, i32 1
  %list = getelementptr ptr, ptr %lists, i64 %number
  ret ptr %list
}

; `anfora_allocate` for compiled code, which has such a context.
define ptr @anfora_take(ptr %context, i64 %bytes) {
  %class = call i64 @anfora_class_for(i64 %bytes)
  %is_small = icmp ult i64 %class, 47
  br i1 %is_small, label %look, label %allocate
look:
  %list = call ptr @spares_of(ptr %context, i64 %class)
  %spare = load ptr, ptr %list
  %is_empty = icmp eq ptr %spare, null
  br i1 %is_empty, label %allocate, label %reuse
reuse:
  %spare.data = getelementptr %header, ptr %spare, i32 1
  %rest = load ptr, ptr %spare.data
  store ptr %rest, ptr %list
  store i64 1, ptr %spare
  ret ptr %spare
allocate:
  %block = call ptr @anfora_allocate(ptr %context, i64 %bytes)
  ret ptr %block
}

; Called when a block's count has reached zero. The auditor sees every block go back to the pool.
define void @anfora_set_aside(ptr %context, ptr %block) {
  %block.kind = getelementptr %header, ptr %block, i32 0, i32 6
  %kind = load i64, ptr %block.kind
  switch i64 %kind, label %look [ i64 1, label %tape  i64 2, label %table ]
tape:
  call void @empty_tape(ptr %context, ptr %block)
  br label %look
table:
  call void @empty_table(ptr %context, ptr %block)
  br label %look
look:
  %block.class = getelementptr %header, ptr %block, i32 0, i32 1
  %class = load i64, ptr %block.class
  %is_small = icmp ult i64 %class, 47
  %auditor = load ptr, ptr @anfora_auditor
  %is_unwatched = icmp eq ptr %auditor, null
  %is_spare = and i1 %is_small, %is_unwatched
  br i1 %is_spare, label %keep, label %free
keep:
  store i64 0, ptr %block.kind
  %list = call ptr @spares_of(ptr %context, i64 %class)
  %rest = load ptr, ptr %list
  %block.data = getelementptr %header, ptr %block, i32 1
  store ptr %rest, ptr %block.data
  store ptr %block, ptr %list
  ret void
free:
  call void @anfora_free(ptr %block)
  ret void
}

; Gives a context's spare blocks back to the pool, before its ring goes to another owner.
define void @anfora_free_spares(ptr %context) {
start:
  br label %look
look:
  %class = phi i64 [ 23, %start ], [ %class, %free ], [ %class.next, %next_class ]
  %list = call ptr @spares_of(ptr %context, i64 %class)
  %spare = load ptr, ptr %list
  %is_empty = icmp eq ptr %spare, null
  br i1 %is_empty, label %next_class, label %free
free:
  %spare.data = getelementptr %header, ptr %spare, i32 1
  %rest = load ptr, ptr %spare.data
  store ptr %rest, ptr %list
  call void @anfora_free(ptr %spare)
  br label %look
next_class:
  %class.next = add i64 %class, 1
  %has_more = icmp ult i64 %class.next, 47
  br i1 %has_more, label %look, label %done
done:
  ret void
}

; Frees whatever a call still holds, which after a failure may be anything.
define void @anfora_end_call(ptr %context) {
  %context.next = getelementptr %header, ptr %context, i32 0, i32 3
  br label %next
next:
  %block = load ptr, ptr %context.next
  %is_done = icmp eq ptr %block, %context
  br i1 %is_done, label %done, label %free
free:
  call void @unlink(ptr %block)
  call void @recycle(ptr %block)
  br label %next
done:
  %starved = load atomic i8, ptr @is_starved monotonic, align 1
  %is_starved = trunc i8 %starved to i1
  br i1 %is_starved, label %recover, label %return
recover:
  store atomic i8 0, ptr @is_starved monotonic, align 1
  br label %return
return:
  ret void
}

; A new reference to the Python object that keeps a block alive, or null with an exception set.
define ptr @anfora_export(ptr %block) {
  %block.owner = getelementptr %header, ptr %block, i32 0, i32 4
  %owner = load ptr, ptr %block.owner
  %is_new = icmp eq ptr %owner, null
  br i1 %is_new, label %wrap, label %again
again:
  call void @Py_IncRef(ptr %owner)
  ret ptr %owner
wrap:
  %capsule = call ptr @PyCapsule_New(ptr %block, ptr null, ptr @drop_capsule)
  %failed = icmp eq ptr %capsule, null
  br i1 %failed, label %done, label %hand_over
hand_over:
  store ptr %capsule, ptr %block.owner
  call void @tell_auditor(i64 2, ptr %block)
  call void @unlink(ptr %block)
  br label %done
done:
  ret ptr %capsule
}

define internal void @drop_capsule(ptr %capsule) {
  %block = call ptr @PyCapsule_GetPointer(ptr %capsule, ptr null)
  call void @recycle(ptr %block)
  ret void
}

define ptr @anfora_new_tape(ptr %context, i64 %record, i64 %shift, i64 %blocks) {
  %tape = call ptr @anfora_take(ptr %context, i64 48)
  %failed = icmp eq ptr %tape, null
  br i1 %failed, label %done, label %fill
fill:
  %tape.kind = getelementptr %header, ptr %tape, i32 0, i32 6
  store i64 1, ptr %tape.kind
  %tape.length = getelementptr %tape, ptr %tape, i32 0, i32 1
  store { i64, ptr, i64 } zeroinitializer, ptr %tape.length
  %tape.record = getelementptr %tape, ptr %tape, i32 0, i32 4
  store i64 %record, ptr %tape.record
  %tape.shift = getelementptr %tape, ptr %tape, i32 0, i32 5
  store i64 %shift, ptr %tape.shift
  %tape.blocks = getelementptr %tape, ptr %tape, i32 0, i32 6
  store i64 %blocks, ptr %tape.blocks
  br label %done
done:
  ret ptr %tape
}

; Adds a segment to a tape whose segments are all full. Gives null if there is no memory.
; The table and its entries point at the data of blocks, 64 bytes after their headers.
define ptr @anfora_grow_tape(ptr %context, ptr %tape) {
  %tape.length = getelementptr %tape, ptr %tape, i32 0, i32 1
  %length = load i64, ptr %tape.length
  %tape.table = getelementptr %tape, ptr %tape, i32 0, i32 2
  %tape.capacity = getelementptr %tape, ptr %tape, i32 0, i32 3
  %capacity = load i64, ptr %tape.capacity
  %tape.record = getelementptr %tape, ptr %tape, i32 0, i32 4
  %record = load i64, ptr %tape.record
  %tape.shift = getelementptr %tape, ptr %tape, i32 0, i32 5
  %shift = load i64, ptr %tape.shift
  %used = lshr i64 %length, %shift
  %is_full = icmp eq i64 %used, %capacity
  br i1 %is_full, label %widen, label %add
widen:
  %doubled = shl i64 %capacity, 1
  %wider = add i64 %doubled, 32
  %wider_bytes = shl i64 %wider, 3
  %table_block = call ptr @anfora_take(ptr %context, i64 %wider_bytes)
  %no_table = icmp eq ptr %table_block, null
  br i1 %no_table, label %none, label %move
move:
  %new = getelementptr i8, ptr %table_block, i64 64
  %old = load ptr, ptr %tape.table
  store ptr %new, ptr %tape.table
  store i64 %wider, ptr %tape.capacity
  %is_first = icmp eq ptr %old, null
  br i1 %is_first, label %add, label %copy
copy:
  %used_bytes = shl i64 %used, 3
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 %used_bytes, i1 false)
  call void @free_data(ptr %context, ptr %old)
  br label %add
add:
  %bytes = shl i64 %record, %shift
  %segment = call ptr @anfora_take(ptr %context, i64 %bytes)
  %no_segment = icmp eq ptr %segment, null
  br i1 %no_segment, label %none, label %note
note:
  %data = getelementptr i8, ptr %segment, i64 64
  %table = load ptr, ptr %tape.table
  %place = getelementptr ptr, ptr %table, i64 %used
  store ptr %data, ptr %place
  ret ptr %segment
none:
  ret ptr null
}

; Frees all but the first segment of a tape that has several, and whose records hold no blocks.
define void @anfora_trim_tape(ptr %context, ptr %tape) {
start:
  %tape.length = getelementptr %tape, ptr %tape, i32 0, i32 1
  %length = load i64, ptr %tape.length
  %tape.table = getelementptr %tape, ptr %tape, i32 0, i32 2
  %table = load ptr, ptr %tape.table
  %tape.shift = getelementptr %tape, ptr %tape, i32 0, i32 5
  %shift = load i64, ptr %tape.shift
  %last_record = sub i64 %length, 1
  %last = lshr i64 %last_record, %shift
  br label %next
next:
  %number = phi i64 [ %last, %start ], [ %earlier, %next ]
  %place = getelementptr ptr, ptr %table, i64 %number
  %data = load ptr, ptr %place
  call void @free_data(ptr %context, ptr %data)
  %earlier = sub i64 %number, 1
  %has_more = icmp ne i64 %earlier, 0
  br i1 %has_more, label %next, label %done
done:
  ret void
}

define internal void @free_data(ptr %context, ptr %data) {
  %block = getelementptr i8, ptr %data, i64 -64
  call void @anfora_set_aside(ptr %context, ptr %block)
  ret void
}

; Releases the blocks that a tape's records hold, then frees its segments and its table.
define internal void @empty_tape(ptr %context, ptr %tape) {
start:
  %tape.length = getelementptr %tape, ptr %tape, i32 0, i32 1
  %length = load i64, ptr %tape.length
  %tape.table = getelementptr %tape, ptr %tape, i32 0, i32 2
  %table = load ptr, ptr %tape.table
  %tape.record = getelementptr %tape, ptr %tape, i32 0, i32 4
  %record = load i64, ptr %tape.record
  %tape.shift = getelementptr %tape, ptr %tape, i32 0, i32 5
  %shift = load i64, ptr %tape.shift
  %tape.blocks = getelementptr %tape, ptr %tape, i32 0, i32 6
  %blocks = load i64, ptr %tape.blocks
  %per_segment = shl i64 1, %shift
  %mask = sub i64 %per_segment, 1
  %is_unused = icmp eq i64 %length, 0
  br i1 %is_unused, label %done, label %look
look:
  %holds_none = icmp eq i64 %blocks, 0
  br i1 %holds_none, label %next_segment, label %next_record
next_record:
  %position = phi i64 [ 0, %look ], [ %position.next, %end_record ]
  %which = lshr i64 %position, %shift
  %segment.place = getelementptr ptr, ptr %table, i64 %which
  %segment = load ptr, ptr %segment.place
  %within = and i64 %position, %mask
  %offset = mul i64 %within, %record
  %row = getelementptr i8, ptr %segment, i64 %offset
  br label %release
release:
  %word = phi i64 [ 0, %next_record ], [ %word.next, %release ]
  %block.place = getelementptr ptr, ptr %row, i64 %word
  call void @release_at(ptr %context, ptr %block.place)
  %word.next = add i64 %word, 1
  %has_words = icmp ult i64 %word.next, %blocks
  br i1 %has_words, label %release, label %end_record
end_record:
  %position.next = add i64 %position, 1
  %has_records = icmp ult i64 %position.next, %length
  br i1 %has_records, label %next_record, label %next_segment
next_segment:
  %first = phi i64 [ 0, %look ], [ 0, %end_record ], [ %following, %next_segment ]
  %number = lshr i64 %first, %shift
  %data.place = getelementptr ptr, ptr %table, i64 %number
  %data = load ptr, ptr %data.place
  call void @free_data(ptr %context, ptr %data)
  %following = add i64 %first, %per_segment
  %has_more = icmp ult i64 %following, %length
  br i1 %has_more, label %next_segment, label %free_table
free_table:
  call void @free_data(ptr %context, ptr %table)
  br label %done
done:
  ret void
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; A table filled with zeros, or null if there is no memory.
define ptr @anfora_new_table(ptr %context, i64 %capacity, i64 %columns, i64 %blocks) {
  %is_absurd = icmp ugt i64 %capacity, 1099511627776
  br i1 %is_absurd, label %none, label %ask
ask:
  %words = mul i64 %capacity, %columns
  %record_bytes = shl i64 %words, 3
  %bytes = add i64 %record_bytes, 64
  %table = call ptr @anfora_take(ptr %context, i64 %bytes)
  %failed = icmp eq ptr %table, null
  br i1 %failed, label %none, label %fill
fill:
  %table.kind = getelementptr %header, ptr %table, i32 0, i32 6
  store i64 2, ptr %table.kind
  %table.capacity = getelementptr %table, ptr %table, i32 0, i32 1
  call void @llvm.memset.p0.i64(ptr %table.capacity, i8 0, i64 %bytes, i1 false)
  store i64 %capacity, ptr %table.capacity
  %table.columns = getelementptr %table, ptr %table, i32 0, i32 2
  store i64 %columns, ptr %table.columns
  %table.blocks = getelementptr %table, ptr %table, i32 0, i32 3
  store i64 %blocks, ptr %table.blocks
  ret ptr %table
none:
  ret ptr null
}

; Releases the block at a place, if there is one.
define internal void @release_at(ptr %context, ptr %place) alwaysinline {
  %block = load ptr, ptr %place
  %is_vacant = icmp eq ptr %block, null
  br i1 %is_vacant, label %done, label %release
release:
  %count = load i64, ptr %block
  %fewer = sub i64 %count, 1
  store i64 %fewer, ptr %block
  %is_dead = icmp eq i64 %fewer, 0
  br i1 %is_dead, label %free, label %done
free:
  call void @anfora_set_aside(ptr %context, ptr %block)
  br label %done
done:
  ret void
}

define internal void @empty_table(ptr %context, ptr %table) {
start:
  %table.first = getelementptr %table, ptr %table, i32 0, i32 4
  call void @release_at(ptr %context, ptr %table.first)
  %table.next = getelementptr %table, ptr %table, i32 0, i32 5
  call void @release_at(ptr %context, ptr %table.next)
  %table.capacity = getelementptr %table, ptr %table, i32 0, i32 1
  %capacity = load i64, ptr %table.capacity
  %table.blocks = getelementptr %table, ptr %table, i32 0, i32 3
  %blocks = load i64, ptr %table.blocks
  %held = mul i64 %capacity, %blocks
  %columns = getelementptr %table, ptr %table, i32 1
  br label %next
next:
  %n = phi i64 [ 0, %start ], [ %n.next, %release ]
  %is_done = icmp eq i64 %n, %held
  br i1 %is_done, label %done, label %release
release:
  %place = getelementptr ptr, ptr %columns, i64 %n
  call void @release_at(ptr %context, ptr %place)
  %n.next = add i64 %n, 1
  br label %next
done:
  ret void
}

; A new reference to a table's companion, or null if there is no memory. The companions form a
; chain with one link per level, which a later epoch replaces.
define ptr @anfora_companion(ptr %context, ptr %table, i64 %level, i64 %epoch, i64 %width) {
start:
  %table.first = getelementptr %table, ptr %table, i32 0, i32 4
  br label %next
next:
  %link = phi ptr [ %table.first, %start ], [ %old.next, %look ]
  %old = load ptr, ptr %link
  %old.next = getelementptr %table, ptr %old, i32 0, i32 5
  %is_end = icmp eq ptr %old, null
  br i1 %is_end, label %make, label %look
look:
  %old.level = getelementptr %table, ptr %old, i32 0, i32 6
  %found_level = load i64, ptr %old.level
  %is_level = icmp eq i64 %found_level, %level
  br i1 %is_level, label %date, label %next
date:
  %old.epoch = getelementptr %table, ptr %old, i32 0, i32 7
  %found_epoch = load i64, ptr %old.epoch
  %is_current = icmp eq i64 %found_epoch, %epoch
  br i1 %is_current, label %retain, label %unchain
unchain:
  %others = load ptr, ptr %old.next
  store ptr null, ptr %old.next
  call void @release_at(ptr %context, ptr %link)
  br label %make
make:
  %rest = phi ptr [ null, %next ], [ %others, %unchain ]
  %table.sizes = getelementptr %table, ptr %table, i32 0, i32 1
  %sizes = load [3 x i64], ptr %table.sizes
  %records = extractvalue [3 x i64] %sizes, 0
  %capacity = mul i64 %records, %width
  %columns = extractvalue [3 x i64] %sizes, 1
  %blocks = extractvalue [3 x i64] %sizes, 2
  %new = call ptr @anfora_new_table(ptr %context, i64 %capacity, i64 %columns, i64 %blocks)
  store ptr %new, ptr %link
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %none, label %chain
chain:
  %new.next = getelementptr %table, ptr %new, i32 0, i32 5
  store ptr %rest, ptr %new.next
  %new.level = getelementptr %table, ptr %new, i32 0, i32 6
  store i64 %level, ptr %new.level
  %new.epoch = getelementptr %table, ptr %new, i32 0, i32 7
  store i64 %epoch, ptr %new.epoch
  br label %retain
retain:
  %companion = phi ptr [ %old, %date ], [ %new, %chain ]
  %count = load i64, ptr %companion
  %more = add i64 %count, 1
  store i64 %more, ptr %companion
  ret ptr %companion
none:
  ret ptr null
}

; Runs in a forked child. If another thread was changing the pool, the pool is given up.
define void @anfora_after_fork() {
  %lock = load i64, ptr @pool_lock
  %was_idle = icmp eq i64 %lock, 0
  br i1 %was_idle, label %done, label %forget
forget:
  call void @llvm.memset.p0.i64(ptr @pool, i8 0, i64 2048, i1 false)
  store i64 0, ptr @pooled_bytes
  store i64 0, ptr @pool_lock
  br label %done
done:
  ret void
}
