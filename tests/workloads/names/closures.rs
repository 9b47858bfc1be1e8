// Two closures of one function. The first takes three times as long as the second.
use std::ptr::{read_volatile, write_volatile};

#[inline(never)]
fn repeat(rounds: u64, step: &dyn Fn(&mut u64)) {
    for _ in 0..rounds {
        step(&mut 0);
    }
}

fn main() {
    let add = |sum: &mut u64| {
        for _ in 0..30_000 {
            unsafe { write_volatile(sum, read_volatile(sum) + 1) }
        }
    };
    let flip = |sum: &mut u64| {
        for _ in 0..10_000 {
            unsafe { write_volatile(sum, read_volatile(sum) ^ 1) }
        }
    };
    for _ in 0..100 {
        repeat(50, &add);
        repeat(50, &flip);
    }
}
