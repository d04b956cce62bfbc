;; The page engine's innermost loops. They keep no state, and may read and write up to 64 bytes past an array's end.
;; After a change, run `npx tsx infra/assemble.ts`.
;;
;; Numbers take `size` bytes each, 1 or 4. Both are stored as 32-bit words, in ascending order: where the size is 1,
;; each number overwrites the upper bytes of the one before.
(module
  (memory (export "memory") 256)

  ;; Decodes the hybrid of runs and bit-packed groups.
  ;; Returns 0, or 1 if the data ends too early, or 2 if a number is not below `limit`.
  (func (export "decodeRle")
    (param $in i32) (param $inEnd i32) (param $width i32) (param $limit i32)
    (param $out i32) (param $left i32) (param $size i32) (result i32)
    (local $header i64) (local $shift i64) (local $stated i64) (local $mask i32) (local $isPacked i32)
    (local $count i32) (local $length i32) (local $end i32) (local $value i32) (local $bit i32)
    (local.set $mask (i32.wrap_i64 (i64.sub (i64.shl (i64.const 1) (i64.extend_i32_u (local.get $width))) (i64.const 1))))
    (loop $runs
      (if (i32.eqz (local.get $left)) (then (return (i32.const 0))))

      (local.set $header (i64.const 0))
      (local.set $shift (i64.const 0))
      (loop $varint
        (if (i32.or (i32.ge_u (local.get $in) (local.get $inEnd)) (i64.gt_u (local.get $shift) (i64.const 49)))
          (then (return (i32.const 1))))
        (local.set $value (i32.load8_u (local.get $in)))
        (local.set $in (i32.add (local.get $in) (i32.const 1)))
        (local.set $header (i64.or (local.get $header)
          (i64.shl (i64.extend_i32_u (i32.and (local.get $value) (i32.const 0x7f))) (local.get $shift))))
        (local.set $shift (i64.add (local.get $shift) (i64.const 7)))
        (br_if $varint (i32.ge_u (local.get $value) (i32.const 0x80))))

      (local.set $isPacked (i32.and (i32.wrap_i64 (local.get $header)) (i32.const 1)))
      (local.set $stated
        (i64.shl (i64.shr_u (local.get $header) (i64.const 1)) (select (i64.const 3) (i64.const 0) (local.get $isPacked))))
      (local.set $count (select (i32.wrap_i64 (local.get $stated)) (local.get $left)
        (i64.lt_u (local.get $stated) (i64.extend_i32_u (local.get $left)))))
      (local.set $left (i32.sub (local.get $left) (local.get $count)))
      (local.set $end (i32.add (local.get $out) (i32.mul (local.get $count) (local.get $size))))
      ;; Some writers do not pad the last group, so only the bytes of the wanted numbers must be there.
      (local.set $length (i32.shr_u
        (i32.add (i32.mul (select (local.get $count) (i32.const 1) (local.get $isPacked)) (local.get $width)) (i32.const 7))
        (i32.const 3)))
      (if (i32.gt_u (local.get $length) (i32.sub (local.get $inEnd) (local.get $in))) (then (return (i32.const 1))))

      (block $done
        (br_if $done (i32.eqz (local.get $count)))
        (if (local.get $isPacked)
          (then
            (local.set $bit (i32.const 0))
            (loop $unpack
              (local.set $value (i32.and (local.get $mask) (i32.wrap_i64 (i64.shr_u
                (i64.load (i32.add (local.get $in) (i32.shr_u (local.get $bit) (i32.const 3))))
                (i64.extend_i32_u (i32.and (local.get $bit) (i32.const 7)))))))
              (if (i32.ge_u (local.get $value) (local.get $limit)) (then (return (i32.const 2))))
              (i32.store (local.get $out) (local.get $value))
              (local.set $bit (i32.add (local.get $bit) (local.get $width)))
              (br_if $unpack (i32.ne (local.tee $out (i32.add (local.get $out) (local.get $size))) (local.get $end)))))
          (else
            (local.set $value (i32.and (i32.load (local.get $in)) (i32.wrap_i64
              (i64.sub (i64.shl (i64.const 1) (i64.extend_i32_u (i32.shl (local.get $length) (i32.const 3)))) (i64.const 1)))))
            (if (i32.ge_u (local.get $value) (local.get $limit)) (then (return (i32.const 2))))
            (if (i32.eq (local.get $size) (i32.const 1))
              (then (local.set $value (i32.mul (local.get $value) (i32.const 0x01010101)))))
            (loop $fill
              (v128.store (local.get $out) (i32x4.splat (local.get $value)))
              (br_if $fill (i32.lt_u (local.tee $out (i32.add (local.get $out) (i32.const 16))) (local.get $end))))
            (local.set $out (local.get $end)))))
      (local.set $in (i32.add (local.get $in) (local.get $length)))
      (br $runs))
    unreachable)

  ;; Encodes numbers of 1 to 24 bits, which must be followed by 7 zeros. Returns where the output ends.
  ;; A run begins where a whole group of 8 is the same number.
  (func (export "encodeRle")
    (param $in i32) (param $inEnd i32) (param $size i32) (param $width i32) (param $out i32) (result i32)
    (local $mask i32) (local $value i32) (local $groupEnd i32) (local $next i32) (local $header i32)
    (local $pending i64) (local $bits i32)
    ;; Where the header of the open bit-packed run lies, or 0.
    (local $open i32)
    (local.set $mask (i32.sub (i32.shl (i32.const 1) (local.get $width)) (i32.const 1)))
    (loop $groups
      (if (i32.ge_u (local.get $in) (local.get $inEnd)) (then (return (local.get $out))))
      (local.set $groupEnd (i32.add (local.get $in) (i32.shl (local.get $size) (i32.const 3))))

      (block $noRun
        ;; Each of the first 7 numbers against the one after it.
        (if (i32.eq (local.get $size) (i32.const 1))
          (then (br_if $noRun (i64.ne (i64.load (local.get $in)) (i64.rotl (i64.load (local.get $in)) (i64.const 8)))))
          (else (br_if $noRun (v128.any_true (v128.or
            (v128.xor (v128.load (local.get $in)) (v128.load offset=4 (local.get $in)))
            (v128.xor (v128.load offset=12 (local.get $in)) (v128.load offset=16 (local.get $in))))))))
        (br_if $noRun (i32.gt_u (local.get $groupEnd) (local.get $inEnd)))

        (local.set $value (i32.and (i32.load (local.get $in)) (i32.shr_u (i32.const -1)
          (i32.sub (i32.const 32) (i32.shl (local.get $size) (i32.const 3))))))
        (local.set $next (local.get $groupEnd))
        (block $ended (loop $extend
          (br_if $ended (i32.ge_u (local.get $next) (local.get $inEnd)))
          (br_if $ended (i32.ne (local.get $value) (i32.and (i32.load (local.get $next)) (i32.shr_u (i32.const -1)
            (i32.sub (i32.const 32) (i32.shl (local.get $size) (i32.const 3)))))))
          (local.set $next (i32.add (local.get $next) (local.get $size)))
          (br $extend)))
        (local.set $header
          (i32.shl (i32.shr_u (i32.sub (local.get $next) (local.get $in)) (i32.ctz (local.get $size))) (i32.const 1)))
        (loop $varint
          (i32.store8 (local.get $out)
            (i32.or (local.get $header) (i32.shl (i32.ge_u (local.get $header) (i32.const 0x80)) (i32.const 7))))
          (local.set $out (i32.add (local.get $out) (i32.const 1)))
          (br_if $varint (local.tee $header (i32.shr_u (local.get $header) (i32.const 7)))))
        (i32.store (local.get $out) (local.get $value))
        (local.set $out (i32.add (local.get $out) (i32.shr_u (i32.add (local.get $width) (i32.const 7)) (i32.const 3))))
        (local.set $in (local.get $next))
        (local.set $open (i32.const 0))
        (br $groups))

      (if (i32.eqz (local.get $open))
        (then
          (local.set $open (local.get $out))
          (local.set $out (i32.add (local.get $out) (i32.const 1)))
          (local.set $header (i32.const 1))))
      (i32.store8 (local.get $open) (local.tee $header (i32.add (local.get $header) (i32.const 2))))
      ;; As many groups as a one-byte header can count, which is where other writers stop.
      (if (i32.eq (local.get $header) (i32.const 127)) (then (local.set $open (i32.const 0))))

      ;; Two numbers at a time. A group is whole bytes, so nothing is pending after it.
      (loop $pack
        (local.set $pending (i64.or (local.get $pending) (i64.shl
          (i64.or
            (i64.extend_i32_u (i32.and (i32.load (local.get $in)) (local.get $mask)))
            (i64.shl
              (i64.extend_i32_u (i32.and (i32.load (i32.add (local.get $in) (local.get $size))) (local.get $mask)))
              (i64.extend_i32_u (local.get $width))))
          (i64.extend_i32_u (local.get $bits)))))
        (i64.store (local.get $out) (local.get $pending))
        (local.set $bits (i32.add (local.get $bits) (i32.shl (local.get $width) (i32.const 1))))
        (local.set $out (i32.add (local.get $out) (i32.shr_u (local.get $bits) (i32.const 3))))
        (local.set $pending (i64.shr_u (local.get $pending) (i64.extend_i32_u (i32.and (local.get $bits) (i32.const 56)))))
        (local.set $bits (i32.and (local.get $bits) (i32.const 7)))
        (br_if $pack
          (i32.ne (local.tee $in (i32.add (local.get $in) (i32.shl (local.get $size) (i32.const 1)))) (local.get $groupEnd))))
      (br $groups))
    unreachable)

  ;; Lays the picked values end to end. They have `width` bytes each or, where that is 0, lie between `offsets`.
  ;; Each pick is replaced by `total` plus the bytes written up to its value's end.
  (func (export "pick")
    (param $bytes i32) (param $offsets i32) (param $width i32)
    (param $picks i32) (param $picksEnd i32) (param $out i32) (param $total i32)
    (local $from i32) (local $length i32) (local $at i32)
    (loop $values
      (if (i32.ge_u (local.get $picks) (local.get $picksEnd)) (then (return)))
      (if (local.get $width)
        (then
          (local.set $from (i32.mul (i32.load (local.get $picks)) (local.get $width)))
          (local.set $length (local.get $width)))
        (else
          (local.set $at (i32.add (local.get $offsets) (i32.shl (i32.load (local.get $picks)) (i32.const 2))))
          (local.set $from (i32.load (local.get $at)))
          (local.set $length (i32.sub (i32.load offset=4 (local.get $at)) (local.get $from)))))
      (local.set $from (i32.add (local.get $from) (local.get $bytes)))
      ;; What passes a value's end is overwritten by the next value.
      (local.set $at (i32.const 0))
      (loop $strides
        (v128.store (i32.add (local.get $out) (local.get $at)) (v128.load (i32.add (local.get $from) (local.get $at))))
        (v128.store offset=16 (i32.add (local.get $out) (local.get $at))
          (v128.load offset=16 (i32.add (local.get $from) (local.get $at))))
        (br_if $strides (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 32))) (local.get $length))))
      (local.set $out (i32.add (local.get $out) (local.get $length)))
      (i32.store (local.get $picks) (local.tee $total (i32.add (local.get $total) (local.get $length))))
      (local.set $picks (i32.add (local.get $picks) (i32.const 4)))
      (br $values)))

  (global $prime1 i64 (i64.const 0x9E3779B185EBCA87))
  (global $prime2 i64 (i64.const 0xC2B2AE3D27D4EB4F))
  (global $prime3 i64 (i64.const 0x165667B19E3779F9))
  (global $prime4 i64 (i64.const 0x85EBCA77C2B2AE63))
  (global $prime5 i64 (i64.const 0x27D4EB2F165667C5))

  (func $round (param $lane i64) (param $input i64) (result i64)
    (i64.mul (global.get $prime1)
      (i64.rotl (i64.add (local.get $lane) (i64.mul (local.get $input) (global.get $prime2))) (i64.const 31))))

  (func $mergeLane (param $hash i64) (param $lane i64) (result i64)
    (i64.add (global.get $prime4)
      (i64.mul (global.get $prime1) (i64.xor (local.get $hash) (call $round (i64.const 0) (local.get $lane))))))

  ;; XXH64 over whole stripes of 32 bytes, of which there is at least one.
  (func $hashStripes (param $at i32) (param $end i32) (result i64)
    (local $a i64) (local $b i64) (local $c i64) (local $d i64)
    (local.set $a (i64.add (global.get $prime1) (global.get $prime2)))
    (local.set $b (global.get $prime2))
    (local.set $d (i64.sub (i64.const 0) (global.get $prime1)))
    (loop $stripes
      (local.set $a (call $round (local.get $a) (i64.load (local.get $at))))
      (local.set $b (call $round (local.get $b) (i64.load offset=8 (local.get $at))))
      (local.set $c (call $round (local.get $c) (i64.load offset=16 (local.get $at))))
      (local.set $d (call $round (local.get $d) (i64.load offset=24 (local.get $at))))
      (br_if $stripes (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 32))) (local.get $end))))
    (i64.add
      (i64.add (i64.rotl (local.get $a) (i64.const 1)) (i64.rotl (local.get $b) (i64.const 7)))
      (i64.add (i64.rotl (local.get $c) (i64.const 12)) (i64.rotl (local.get $d) (i64.const 18))))
    (call $mergeLane (local.get $a))
    (call $mergeLane (local.get $b))
    (call $mergeLane (local.get $c))
    (call $mergeLane (local.get $d)))

  ;; Writes the XXH64, with seed 0, of each plain-encoded value. Where `width` is 0, each begins with its length.
  (func (export "hashValues") (param $at i32) (param $width i32) (param $out i32) (param $outEnd i32)
    (local $length i32) (local $end i32) (local $tail i32) (local $hash i64)
    (loop $values
      (if (i32.ge_u (local.get $out) (local.get $outEnd)) (then (return)))
      (if (i32.eqz (local.tee $length (local.get $width)))
        (then
          (local.set $length (i32.load (local.get $at)))
          (local.set $at (i32.add (local.get $at) (i32.const 4)))))
      (local.set $end (i32.add (local.get $at) (local.get $length)))
      (local.set $hash (global.get $prime5))
      (if (i32.ge_u (local.get $length) (i32.const 32))
        (then
          (local.set $tail (i32.sub (local.get $end) (i32.and (local.get $length) (i32.const 31))))
          (local.set $hash (call $hashStripes (local.get $at) (local.get $tail)))
          (local.set $at (local.get $tail))))
      (local.set $hash (i64.add (local.get $hash) (i64.extend_i32_u (local.get $length))))
      (loop $longs
        (if (i32.le_u (i32.add (local.get $at) (i32.const 8)) (local.get $end))
          (then
            (i64.xor (local.get $hash) (call $round (i64.const 0) (i64.load (local.get $at))))
            (local.set $hash (i64.add (i64.mul (i64.rotl (i64.const 27)) (global.get $prime1)) (global.get $prime4)))
            (local.set $at (i32.add (local.get $at) (i32.const 8)))
            (br $longs))))
      (if (i32.and (local.get $length) (i32.const 4))
        (then
          (i64.xor (local.get $hash) (i64.mul (i64.load32_u (local.get $at)) (global.get $prime1)))
          (local.set $hash (i64.add (i64.mul (i64.rotl (i64.const 23)) (global.get $prime2)) (global.get $prime3)))
          (local.set $at (i32.add (local.get $at) (i32.const 4)))))
      (loop $bytes
        (if (i32.lt_u (local.get $at) (local.get $end))
          (then
            (i64.xor (local.get $hash) (i64.mul (i64.load8_u (local.get $at)) (global.get $prime5)))
            (local.set $hash (i64.mul (i64.rotl (i64.const 11)) (global.get $prime1)))
            (local.set $at (i32.add (local.get $at) (i32.const 1)))
            (br $bytes))))
      (local.set $hash (i64.mul (i64.xor (local.get $hash) (i64.shr_u (local.get $hash) (i64.const 33))) (global.get $prime2)))
      (local.set $hash (i64.mul (i64.xor (local.get $hash) (i64.shr_u (local.get $hash) (i64.const 29))) (global.get $prime3)))
      (i64.store (local.get $out) (i64.xor (local.get $hash) (i64.shr_u (local.get $hash) (i64.const 32))))
      (local.set $out (i32.add (local.get $out) (i32.const 8)))
      (br $values))))
