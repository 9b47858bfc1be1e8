// leak SIZE: leaks 512 MiB among ten times as much churn. It is driven as leak.c is.
use std::hint::black_box;
use std::io::{stdin, Read};

#[inline(never)]
fn leak(size: usize) {
    std::mem::forget(black_box(Vec::<u8>::with_capacity(size)));
}

#[inline(never)]
fn churn(size: usize) {
    black_box(Vec::<u8>::with_capacity(size));
}

fn main() {
    let size: usize = std::env::args().nth(1).unwrap().parse().unwrap();

    println!("ready");
    let _ = stdin().read(&mut [0]);
    for _ in 0..(512 << 20) / size {
        leak(size);
        for _ in 0..10 {
            churn(size);
        }
    }
    println!("done");
    let _ = stdin().read_to_end(&mut Vec::new());
}
