// Burns CPU in a generic method, by way of an inlined function.
use std::ptr::{read_volatile, write_volatile};

mod shop {
    use super::*;

    pub struct Basket<T>(pub T);

    #[inline(always)]
    fn weigh(sum: &mut u64, rounds: u64) {
        for _ in 0..rounds {
            unsafe { write_volatile(sum, read_volatile(sum).wrapping_add(1)) }
        }
    }

    impl<T: Copy + Into<u64>> Basket<T> {
        #[inline(never)]
        pub fn total(&self) -> u64 {
            let mut sum = 0;
            weigh(&mut sum, self.0.into());
            sum
        }
    }
}

fn main() {
    let rounds = 400_000_000 + std::env::args().count() as u32;
    println!("{}", shop::Basket(rounds).total());
}
