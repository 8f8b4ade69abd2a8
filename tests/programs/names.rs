mod shapes {
    pub struct Grid(pub u64);

    impl Grid {
        #[inline(never)]
        pub fn fill(&mut self) {
            for round in 0..300_000_000 {
                unsafe { std::ptr::write_volatile(&mut self.0, round) }
            }
        }
    }
}

fn main() {
    let mut grid = shapes::Grid(0);
    grid.fill();
    println!("{}", grid.0);
}
