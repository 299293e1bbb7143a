//! Turning steps that a `for` has repeated back into a loop, whose code is compiled and fetched only once.

use super::Step;
use crate::checked::{Assign, Origin, SlotInfo};
use crate::plan::{Home, Slots};
use crate::term::{Binary, Comparison, Term, Type};

const LONGEST_BODY: usize = 32;
const FEWEST_PASSES: usize = 3;

pub(super) fn repeats(steps: &mut Vec<Step>, slots: &mut Slots) {
    let mut at = 0;
    while at < steps.len() {
        let rest = &steps[at..];
        let passes = |len: usize| rest.chunks(len).take_while(|chunk| *chunk == &rest[..len]).count();
        let found = (1..=LONGEST_BODY.min(rest.len()))
            .map(|len| (len, passes(len)))
            .find(|(_, passes)| *passes >= FEWEST_PASSES);
        if let Some(((len, passes), site)) = found.zip(rest[0].site()) {
            let counter =
                slots.add(SlotInfo { ty: Type::U32, len: 1, origin: Origin::Temporary, label: None }, Home::Uniform);
            let (count, number) = (Term::scalar(Type::U32, counter), |number| Term::integer(Type::U32, number));
            let set = |value| Step::Assign(Assign::scalar(site, counter, value));
            let body = [&rest[..len], &[set(count.clone().binary(Binary::Add, number(1)))]].concat();
            let again = count.compare(Comparison::Less, number(passes as u64));
            let rolled = Step::Loop { site, enter: Term::truth(true), again, body, passes: Some(passes as u64) };
            steps.splice(at..at + len * passes, [set(number(0)), rolled]);
            at += 1;
        }
        steps[at].blocks_mut().iter_mut().for_each(|block| repeats(block, slots));
        at += 1;
    }
}
