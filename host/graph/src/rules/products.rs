//! Matrix products.

use super::term::{Rule, Term};
use super::{Rules, product};
use plugdock::Result;
use plugdock::eager::Op;

pub(super) const RULES: Rules = &[(&["MatMul"], matmul), (&["Gemm"], gemm)];

/// For `alpha` × A B, where either may be transposed first.
fn of_matrices<'a>(
    rule: &'a Rule,
    index: usize,
    [other, g]: [Term<'a>; 2],
    [a_is_turned, b_is_turned]: [bool; 2],
    alpha: f64,
) -> Term<'a> {
    let other = other.conj();
    let (operands, turns) = match (index, a_is_turned, b_is_turned) {
        (0, false, _) => ([g, other], [false, !b_is_turned]),
        (0, true, _) => ([other, g], [b_is_turned, true]),
        (_, _, false) => ([other, g], [!a_is_turned, false]),
        (_, _, true) => ([g, other], [true, a_is_turned]),
    };
    rule.apply(
        Op::new("Gemm").with("alpha", alpha).with("transA", turns[0]).with("transB", turns[1]),
        &operands,
    )
}

fn gemm<'a>(rule: &'a Rule, index: usize) -> Result<Term<'a>> {
    let (request, g) = (rule.request(), rule.gradient());
    if index == 2 {
        let (sum, beta) = (g.sum_to(rule.shape(2)), request.float("beta")?);
        return Ok(if beta == 1.0 { sum } else { sum * beta });
    }
    let turns = [request.int("transA")? != 0, request.int("transB")? != 0];
    Ok(of_matrices(rule, index, [rule.input(1 - index), g], turns, request.float("alpha")?))
}

fn matmul<'a>(rule: &'a Rule, index: usize) -> Result<Term<'a>> {
    let (a, b, g, other) = (rule.shape(0), rule.shape(1), rule.gradient(), rule.input(1 - index));
    let depth = a[a.len() - 1];
    if b.len() <= 2 {
        // A's batches are only more rows, which spares a matrix for each.
        let (rows, columns) = (product(&a[..a.len() - 1]), product(&b[1..]));
        let other = other.reshape(&if index == 0 { [depth, columns] } else { [rows, depth] });
        return Ok(of_matrices(rule, index, [other, g.reshape(&[rows, columns])], [false; 2], 1.0)
            .reshape(rule.shape(index)));
    }
    let (g, other) = match (a.len(), g.shape()) {
        (1, mut shape) => {
            shape.insert(shape.len() - 1, 1);
            (g.reshape(&shape), if index == 1 { other.reshape(&[1, depth]) } else { other })
        }
        _ => (g, other),
    };
    let rank = other.shape().len();
    let other =
        other.conj().transpose(&(0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>());
    Ok(if index == 0 { g.binary("MatMul", other) } else { other.binary("MatMul", g) })
}
