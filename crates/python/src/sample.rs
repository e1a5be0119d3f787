//! A sample, as Python receives it.

use inkloom::Sample;
use inkloom::generate::Finish;

/// The fields of Python's `Sample`, in order. A call can give millions, and tuples are the cheapest to build.
pub type SampleFields = (String, usize, f64, &'static str, f64, u64, Option<f64>, Option<String>);

pub fn fields(Sample { text, tokens, loss, finish, temperature, seed, copied, label, .. }: Sample) -> SampleFields {
    let finish = match finish {
        Finish::End => "end",
        Finish::Length => "length",
        Finish::Stop => "stop",
    };
    (text, tokens, loss, finish, temperature, seed, copied, label)
}
