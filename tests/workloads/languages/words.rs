//! Some seconds of formatting, sorting and counting, on a thread of its own.
use std::collections::{BTreeMap, HashSet};

#[inline(never)]
fn count_words(round: usize) -> usize {
    let mut names: Vec<String> = (0..3000).map(|i| format!("item {}", i * round % 1000)).collect();
    names.sort();
    let mut counts = BTreeMap::new();
    for name in &names {
        *counts.entry(name.to_uppercase()).or_insert(0) += 1;
    }
    counts.len() + names.iter().collect::<HashSet<_>>().len()
}

fn main() {
    let worker = std::thread::spawn(|| (1..2000).map(count_words).sum::<usize>());
    println!("{}", (1..1000).map(count_words).sum::<usize>() + worker.join().unwrap());
}
