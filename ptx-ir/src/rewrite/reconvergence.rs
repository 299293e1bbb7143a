//! Reconvergence: the threads of a warp that make a call together wait for each other after it.
//!
//! ```text
//!                                 activemask.b32 %r1;
//! st.param.b32 [$V0], %r0;        st.param.b32 [$V0], %r0;
//! call.uni ($V1), f, ($V0);  =>   call.uni ($V1), f, ($V0);
//! ld.param.b32 %r0, [$V1];        ld.param.b32 %r0, [$V1];
//!                                 bar.warp.sync %r1;
//! ```
//!
//! ptxas takes threads that were converged before a call to be converged after it, and then omits the wait before a
//! shuffle or a barrier. But threads that return from different depths of a recursion are not, so they get wrong values
//! or hang. ptxas keeps a wait whose mask is known only at run time.

use crate::{Body, Opcode, Space, Statement, op};

/// `body` with a wait after each call that returns.
pub fn reconverge_after_calls(body: &Body) -> Body {
    let is = |statement: &Statement, opcode| statement.instruction().is_some_and(|it| it.opcode() == opcode);
    let is_transfer = |statement: &Statement, opcode| {
        is(statement, opcode) && statement.instruction().is_some_and(|it| it.operation.space() == Some(Space::Param))
    };
    let (mut waiting, mut rest) = (body.emptied(), &body.statements[..]);
    while let Some(call) = rest.iter().position(|it| is(it, Opcode::Call)) {
        // Nothing may come between a call and the transfers of its arguments and results.
        let start = call - rest[..call].iter().rev().take_while(|it| is_transfer(it, Opcode::St)).count();
        let end = call + 1 + rest[call + 1..].iter().take_while(|it| is_transfer(it, Opcode::Ld)).count();
        let returns = !rest.get(end).is_some_and(|it| is(it, Opcode::Exit));
        waiting.statements.extend_from_slice(&rest[..start]);
        let mask = returns.then(|| waiting.compute(op!(activemask.b32), ()));
        waiting.statements.extend_from_slice(&rest[start..end]);
        mask.inspect(|&mask| waiting.emit(op!(bar.warp.sync), mask));
        rest = &rest[end..];
    }
    waiting.statements.extend_from_slice(rest);
    waiting
}
