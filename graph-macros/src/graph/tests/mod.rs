//! The stages on bare tokens. The wording and the spans of messages are tested with trybuild, in the facade.

mod certainty;
mod limits;
mod random;

/// The first line of each error.
fn errors(source: &str) -> Vec<String> {
    let errors = super::analyze(source.parse().unwrap()).1.err().into_iter().flatten();
    errors.map(|error| error.to_string().lines().next().unwrap().to_owned()).collect()
}

#[track_caller]
fn accepts(source: &str) {
    assert_eq!(errors(source), [""; 0]);
}

/// Expects exactly one error.
#[track_caller]
fn rejects(source: &str, words: &str) {
    let errors = errors(source);
    assert!(matches!(&errors[..], [only] if only.contains(words)), "{errors:?}");
}
