// SPDX-License-Identifier: MIT
// It answers each line "COMMAND COUNT" after that many rounds of calls.
use std::io::BufRead;

struct Till<T>(T);

trait Bell {
    fn chime(&self);
}

impl<T> Till<T> {
    fn ring(&self) {
        (|| ())()
    }
}

impl<T> Bell for Till<T> {
    fn chime(&self) {}
}

mod back {
    impl<T> super::Till<T> {
        pub fn empty(&self) {}
    }

    pub fn order<T>(_: T) {}
}

fn main() {
    for line in std::io::stdin().lock().lines() {
        for _ in 0..line.unwrap().split(' ').nth(1).unwrap().parse().unwrap() {
            Till(1u8).ring();
            Till((&[1i32; 3], main as fn(), &1 as &dyn Send)).ring();
            Till("a").chime();
            Till(1u8).empty();
            back::order(Till(2.0));
        }
        println!("done");
    }
}
