// Leaks 512 MiB in small blocks, among ten times as much churn.
use std::hint::black_box;

const SIZE: usize = 1000;

#[inline(never)]
fn leak() {
    std::mem::forget(black_box(Vec::<u8>::with_capacity(SIZE)));
}

#[inline(never)]
fn churn() {
    black_box(Vec::<u8>::with_capacity(SIZE));
}

fn main() {
    for _ in 0..(512 << 20) / SIZE {
        leak();
        for _ in 0..10 {
            churn();
        }
    }
}
