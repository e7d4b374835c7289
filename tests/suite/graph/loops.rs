//! While loops.

use super::*;
use plugdock::sdk::Call;
use plugdock::{Code, Observer};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

fn always(graph: &Graph, _: &[Value]) -> Result<Value> {
    graph.add(
        &Op::new("ConstantOfShape")
            .with("shape", [0i64; 0])
            .with("dtype", DType::BOOL)
            .with("value", 1),
        &[],
    )
}

fn unchanged(_: &Graph, variables: &[Value]) -> Result<Vec<Value>> {
    Ok(variables.into())
}

/// `x` to the power `count`.
fn power(graph: &Graph, x: &Value, count: &Value) -> Result<Value> {
    let last = graph.while_loop(
        &[&constant(graph, 0.0), &constant(graph, 1.0)],
        |graph, now| graph.add(&Op::new("Less"), &[&now[0], count]),
        |graph, now| {
            Ok(vec![
                add(graph, "Add", &[&now[0], &constant(graph, 1.0)]),
                add(graph, "Mul", &[&now[1], x]),
            ])
        },
        None,
    );
    Ok(last?.remove(1))
}

#[test]
fn while_a_is_less_than_b_a_grows_by_b_plus_one() -> Result<()> {
    let graph = Graph::new(&cpu().0);
    let [a, b] = [(); 2].map(|()| graph.placeholder(SCALAR).unwrap());
    let last = graph.while_loop(
        &[&a, &b],
        |graph, now| graph.add(&Op::new("Less"), &[&now[0], &now[1]]),
        |graph, now| {
            Ok(vec![
                add(
                    graph,
                    "Add",
                    &[&now[0], &add(graph, "Add", &[&now[1], &constant(graph, 1.0)])],
                ),
                now[1].clone(),
            ])
        },
        None,
    )?;
    let fetches = [&last[0], &last[1], &slope(&graph, &last[0], &a), &slope(&graph, &last[0], &b)];
    assert_eq!(evaluate(&graph, &[(&a, -9.0), (&b, 2.0)], &fetches)?, [3.0, 2.0, 1.0, 4.0]);
    assert_eq!(evaluate(&graph, &[(&a, 5.0), (&b, 2.0)], &fetches)?, [5.0, 2.0, 1.0, 0.0]);
    Ok(())
}

#[test]
fn loops_nest_and_have_gradients_of_gradients() -> Result<()> {
    let graph = Graph::new(&cpu().0);
    let [x, count] = [(); 2].map(|()| graph.placeholder(SCALAR).unwrap());
    // Twice, y becomes y to the power `count`, times x.
    let y = graph
        .while_loop(
            &[&x],
            always,
            |body, now| Ok(vec![add(body, "Mul", &[&power(body, &now[0], &count)?, &x])]),
            Some(2),
        )?
        .remove(0);
    let first = slope(&graph, &y, &x);
    let second = slope(&graph, &first, &x);
    let fetches = [&y, &first, &second, &slope(&graph, &second, &x)];
    assert_eq!(
        evaluate(&graph, &[(&x, 2.0), (&count, 2.0)], &fetches)?,
        [128.0, 7.0 * 64.0, 42.0 * 32.0, 210.0 * 16.0]
    );
    assert_eq!(evaluate(&graph, &[(&x, 2.0), (&count, 0.0)], &fetches)?, [2.0, 1.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn one_value_given_for_two_variables_gets_the_gradient_of_each_once() -> Result<()> {
    let graph = Graph::new(&cpu().0);
    let x = graph.placeholder(SCALAR)?;
    let last = graph.while_loop(
        &[&x, &x],
        always,
        |body, now| Ok(vec![add(body, "Mul", &[&now[0], &now[1]]), now[1].clone()]),
        Some(2),
    )?;
    assert_eq!(
        evaluate(&graph, &[(&x, 2.0)], &[&last[0], &slope(&graph, &last[0], &x)])?,
        [8.0, 12.0]
    );
    Ok(())
}

#[test]
fn a_wrong_loop_is_refused_when_it_is_built() -> Result<()> {
    let (graph, invalid) = (Graph::new(&cpu().0), Code::InvalidArgument);
    let x = graph.placeholder(SCALAR)?;
    let through =
        |op: Op<'static>| move |graph: &Graph, now: &[Value]| graph.add_all(&op, &[&now[0]]);
    let (narrowed, reshaped) =
        (Op::new("Cast").with("to", DType::F32), Op::new("Reshape").with("shape", [1]));
    assert_fails(
        graph.while_loop(&[&x], |_, now| Ok(now[0].clone()), unchanged, None),
        invalid,
        &["scalar bool, not f64[]"],
    );
    assert_fails(
        graph.while_loop(
            &[&x],
            |graph, now| graph.add(&reshaped, &[&always(graph, now)?]),
            unchanged,
            None,
        ),
        invalid,
        &["not bool[1]"],
    );
    assert_fails(
        graph.while_loop(&[&x], always, through(narrowed), None),
        invalid,
        &["variable 0 from f64[] to f32[]"],
    );
    assert_fails(graph.while_loop(&[&x], always, through(reshaped), None), invalid, &["to f64[1]"]);
    assert_fails(
        graph.while_loop(&[&x], always, |_, _| Ok(Vec::new()), None),
        invalid,
        &["1 variables, but its body gives 0"],
    );
    assert_fails(
        graph.while_loop(&[&x], always, |body, _| Ok(vec![body.placeholder(SCALAR)?]), None),
        invalid,
        &["body/Placeholder"],
    );
    assert_eq!(graph.node_count(), 1);

    let mut escaped = None;
    let own = |body: &Graph, now: &[Value]| {
        body.add_declared(&Op::new("nobody.Knows"), &[escaped.insert(now[0].clone())], &[SCALAR])
    };
    let last = graph.while_loop(&[&x], always, own, None)?;
    assert_fails(graph.add(&Op::new("Neg"), &[&escaped.unwrap()]), invalid, &["inside a loop"]);
    assert_fails(
        graph.add_gradients(&[&last[0]], &[&x], None, None),
        Code::Unimplemented,
        &["node While", "nobody.Knows"],
    );

    // Only the second iteration passes `x` through it.
    let later = |body: &Graph, now: &[Value]| {
        body.add_all(
            &Op::new("Add"),
            &[&body.add_declared(&Op::new("nobody.Knows"), &[&now[0]], &[SCALAR])?[0], &x],
        )
    };
    let last = graph.while_loop(&[&constant(&graph, 0.0)], always, later, None)?;
    assert_fails(
        graph.add_gradients(&[&last[0]], &[&x], None, None),
        Code::Unimplemented,
        &["nobody.Knows"],
    );

    fn nest(graph: &Graph, x: &Value, depth: usize) -> Result<Vec<Value>> {
        graph.while_loop(
            &[x],
            always,
            |body, now| if depth == 1 { Ok(now.into()) } else { nest(body, &now[0], depth - 1) },
            Some(1),
        )
    }
    assert_eq!(
        evaluate(&graph, &[(&x, 2.0)], &[&slope(&graph, &nest(&graph, &x, 32)?[0], &x)])?,
        [1.0]
    );
    assert_fails(nest(&graph, &x, 33), Code::ResourceExhausted, &["32 deep"]);
    Ok(())
}

#[test]
fn an_op_without_a_gradient_matters_only_between_x_and_y_however_they_pass_through_loops()
-> Result<()> {
    let graph = Graph::new(&cpu().0);
    let (x, zero) = (graph.placeholder(SCALAR)?, constant(&graph, 0.0));
    // Values move from variable 3 down to 0, and pass the op between 2 and 1.
    let shift = |body: &Graph, now: &[Value]| {
        let unknown = body.add_declared(&Op::new("nobody.Knows"), &[&now[2]], &[SCALAR])?.remove(0);
        Ok(vec![now[1].clone(), unknown, now[3].clone(), now[3].clone()])
    };
    let in_another = |body: &Graph, now: &[Value]| {
        body.while_loop(&now.iter().collect::<Vec<_>>(), always, shift, Some(1))
    };
    for from in 0..4 {
        let mut initial = [&zero; 4];
        initial[from] = &x;
        for last in [
            graph.while_loop(&initial, always, shift, None)?,
            graph.while_loop(&initial, always, in_another, None)?,
        ] {
            for (to, y) in last.iter().enumerate() {
                let code =
                    graph.add_gradients(&[y], &[&x], None, None).err().map(|error| error.code());
                assert_eq!(
                    code,
                    (from >= 2 && to < 2).then_some(Code::Unimplemented),
                    "{from} to {to}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn an_endless_loop_and_its_gradient_are_cancelled() -> Result<()> {
    struct Patience(AtomicUsize);
    impl Observer for Patience {
        fn is_cancelled(&self) -> bool {
            self.0.fetch_add(1, Relaxed) >= 1000
        }
    }
    let (host, cpu) = cpu();
    let graph = Graph::new(&host);
    let (x, truth) = (constant(&graph, 1.0), graph.constant(&*Tensor::scalar(&cpu, true)?)?);
    let y = graph.while_loop(&[&x], |_, _| Ok(truth), unchanged, None)?.remove(0);
    for fetch in [&y, &slope(&graph, &y, &x)] {
        let plan = graph.prepare(&[], &[fetch])?;
        assert_fails(
            plan.run_with(&Call::new().with_observer(&Patience(0.into())), &[]),
            Code::Cancelled,
            &["While"],
        );
        assert_fails(
            plan.run_with(&Call::new().with_timeout(Duration::from_millis(5)), &[]),
            Code::DeadlineExceeded,
            &[],
        );
    }
    Ok(())
}

#[test]
fn a_loop_keeps_nothing_of_its_past_iterations() -> Result<()> {
    let (host, cpu) = cpu();
    let graph = Graph::new(&host);
    let y = power(&graph, &constant(&graph, 1.0), &constant(&graph, 20_000.0))?;
    assert_eq!(evaluate(&graph, &[], &[&y])?, [1.0]);
    assert!((1..2000).contains(&cpu.memory_stats()?.peak), "{:?}", cpu.memory_stats());
    Ok(())
}

#[test]
fn a_long_chain_of_loops_that_use_each_other_is_dropped() {
    on_a_small_stack(|| {
        let graph = Graph::new(&cpu().0);
        let x = graph.placeholder(SCALAR).unwrap();
        let y = (0..20_000).fold(x.clone(), |last, _| {
            graph
                .while_loop(
                    &[&x],
                    always,
                    |body, now| Ok(vec![add(body, "Add", &[&now[0], &last])]),
                    Some(1),
                )
                .unwrap()
                .remove(0)
        });
        assert_eq!(
            evaluate(&graph, &[(&x, 1.0)], &[&y, &slope(&graph, &y, &x)]).unwrap(),
            [20_001.0; 2]
        );
        // Then only the last loop holds the chain.
        drop(graph);
    });
}
