//! Building, preparing and running graphs, and extending them with gradients.

use super::*;
use plugdock::Code;

#[test]
fn names_are_scoped_and_unique() -> Result<()> {
    let graph = Graph::new(&cpu().0);
    let x = graph.named("x").placeholder(SCALAR)?;
    let inner = graph.scoped("a").scoped("b");
    inner.named("Neg_1").add(&Op::new("Abs"), &[&x])?;
    assert_eq!(
        [&graph, &inner, &inner].map(|graph| add(graph, "Neg", &[&x]).name()),
        ["Neg", "a/b/Neg", "a/b/Neg_2"]
    );
    assert_fails(graph.named("a/b/Neg").placeholder(SCALAR), Code::AlreadyExists, &["a/b/Neg"]);
    for bad in ["", "a//b", "a:1", "line\n", &"x".repeat(5000)] {
        assert_fails(graph.named(bad).placeholder(SCALAR), Code::InvalidArgument, &["name"]);
    }
    let row = graph.placeholder(TensorSpec::new(DType::F32, &[2, 3]))?;
    let outputs = graph.named("norm").add_all(&Op::new("LayerNormalization"), &[&row, &row])?;
    assert_eq!(
        (outputs[2].name(), graph.find("norm:2")?.spec().shape),
        ("norm:2".into(), &[2, 1][..])
    );
    assert_fails(graph.find("norm:3"), Code::NotFound, &["norm:3"]);
    assert_eq!(graph.node_count(), 7);
    Ok(())
}

#[test]
fn mistakes_are_refused_as_early_as_they_can_be() -> Result<()> {
    let (host, cpu) = cpu();
    let (graph, invalid) = (Graph::new(&host), Code::InvalidArgument);
    let x = graph.named("x").placeholder(TensorSpec::new(DType::F64, &[2, 3]))?;
    assert_fails(
        graph.add(&Op::new("MatMul"), &[&x, &x]),
        invalid,
        &["cannot add MatMul", "x f64[2, 3]"],
    );
    assert_fails(graph.add(&Op::new("relu"), &[&x]), invalid, &["Relu"]);
    assert_fails(
        graph.placeholder(TensorSpec::new(DType::F64, &[1 << 40, 1 << 40])),
        invalid,
        &["no tensor can be"],
    );
    assert_fails(Graph::new(&host).add(&Op::new("Neg"), &[&x]), invalid, &["another graph"]);
    assert_eq!(graph.node_count(), 1);
    let y = add(&graph, "Neg", &[&x]);
    assert_fails(graph.prepare(&[], &[&y]), invalid, &["placeholder x", "not fed"]);
    assert_fails(graph.prepare(&[&x, &x], &[&y]), invalid, &["x is fed twice"]);
    let plan = graph.prepare(&[&x], &[&y])?;
    assert_fails(plan.run(&[]), invalid, &["takes 1 feeds"]);
    assert_fails(plan.run(&[&number(&cpu, 1.0)]), invalid, &["x must be fed f64[2, 3], not f64[]"]);
    Ok(())
}

#[test]
fn a_run_skips_what_is_not_fetched_or_only_leads_to_a_feed() -> Result<()> {
    let (host, cpu) = cpu();
    let graph = Graph::new(&host);
    let zero = graph.constant(&*Tensor::scalar(&cpu, 0i64)?)?;
    let failing = graph.add(
        &Op::new("Cast").with("to", DType::F64),
        &[&graph.named("bad").add(&Op::new("Div"), &[&zero, &zero])?],
    )?;
    let (x, y) = (graph.placeholder(SCALAR)?, add(&graph, "Neg", &[&failing]));
    assert_eq!(
        evaluate(&graph, &[(&x, 2.0)], &[&add(&graph, "Mul", &[&x, &x]), &x, &x])?,
        [4.0, 2.0, 2.0]
    );
    assert_eq!(evaluate(&graph, &[(&failing, 2.0)], &[&y])?, [-2.0]);
    assert_fails(evaluate(&graph, &[], &[&y]), Code::InvalidArgument, &["node bad", "zero"]);
    Ok(())
}

#[test]
fn each_value_is_freed_after_its_last_use() -> Result<()> {
    let (host, cpu) = cpu();
    let (graph, megabyte) = (Graph::new(&host), Tensor::<f64>::zeros(&cpu, &[1 << 17])?);
    let x = graph.placeholder(megabyte.spec())?;
    let y = (0..100).fold(x.clone(), |value, _| add(&graph, "Neg", &[&value]));
    graph.prepare(&[&x], &[&y])?.run(&[&megabyte])?;
    assert!(((3 << 20)..(4 << 20)).contains(&cpu.memory_stats()?.peak), "{:?}", cpu.memory_stats());
    Ok(())
}

#[test]
fn threads_share_a_graph_and_a_plan() -> Result<()> {
    let (host, cpu) = cpu();
    let graph = Graph::new(&host);
    let x = graph.placeholder(SCALAR)?;
    let y = add(&graph, "Mul", &[&x, &x]);
    let plan = graph.prepare(&[&x], &[&y])?;
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (plan, cpu, graph, x, y) = (&plan, &cpu, &graph, &x, &y);
            scope.spawn(move || {
                for value in (0..50).map(|round| f64::from(thread * 50 + round)) {
                    assert_eq!(
                        read(&plan.run(&[&number(cpu, value)]).unwrap()[0]),
                        [value * value]
                    );
                    assert_eq!(
                        evaluate(graph, &[(x, value)], &[&slope(graph, y, x)]).unwrap(),
                        [2.0 * value]
                    );
                }
            });
        }
    });
    Ok(())
}

#[test]
fn nodes_and_their_gradients_sit_on_their_own_devices() -> Result<()> {
    let (host, cpu) = cpu();
    let (graph, logging) = (Graph::new(&host), host.device("logging")?);
    let x = graph.on(&cpu).placeholder(SCALAR)?;
    let square = add(&graph.on(&logging), "Mul", &[&x, &x]);
    let y = graph.add(&Op::new("Mul").on(&cpu), &[&square, &x])?;
    let fetches = [&square, &y, &slope(&graph, &y, &square), &slope(&graph, &y, &x)];
    let results = graph.prepare(&[&x], &fetches)?.run(&[&number(&logging, 3.0)])?;
    assert_eq!(
        results.iter().map(AnyTensor::device).collect::<Vec<_>>(),
        [&logging, &cpu, &logging, &cpu]
    );
    assert_eq!(results.iter().flat_map(read).collect::<Vec<_>>(), [9.0, 27.0, 3.0, 27.0]);
    Ok(())
}

#[test]
fn a_plan_follows_its_feeds_and_the_threads_scopes_from_run_to_run() -> Result<()> {
    let (host, cpu) = cpu();
    let (graph, logging) = (Graph::new(&host), host.device("logging")?);
    let x = graph.placeholder(SCALAR)?;
    let plan = graph.prepare(&[&x], &[&add(&graph, "Mul", &[&x, &x])])?;
    for device in [&cpu, &logging, &cpu] {
        assert_eq!(plan.run(&[&number(device, 3.0)])?[0].device(), device);
    }
    let (fed, _scope) = (number(&cpu, 3.0), logging.scope());
    let (tape, results) = recorded(&[&fed], || plan.run(&[&fed]));
    assert_eq!(results[0].device(), &logging);
    assert_eq!(read(tape.gradient(&results[0], &[&fed])?[0].as_ref().unwrap()), [6.0]);
    Ok(())
}

#[test]
fn the_gradient_of_unplaced_nodes_stays_on_the_device_of_its_feeds() -> Result<()> {
    let host = cpu().0;
    let (graph, logging) = (Graph::new(&host), host.device("logging")?);
    let fed =
        [&*Tensor::new(&logging, &[1, 2], &[1.0, 1.0])?, &*Tensor::new(&logging, &[1], &[0i64])?]
            .map(Clone::clone);
    let [scores, labels] = fed.each_ref().map(|fed| graph.placeholder(fed.spec()).unwrap());
    let loss = add(&graph, "SoftmaxCrossEntropyLoss", &[&add(&graph, "Relu", &[&scores]), &labels]);
    let plan = graph.prepare(&[&scores, &labels], &[&slope(&graph, &loss, &scores)])?;
    let _strict = host.placement_scope(plugdock::eager::Placement::Strict);
    let found = plan.run(&fed.each_ref())?.remove(0);
    assert_eq!((read(&found), found.device()), (vec![-0.5, 0.5], &logging));

    let absurd = graph.placeholder(TensorSpec::new(DType::F32, &[1, 1 << 55]))?;
    let loss = add(&graph, "SoftmaxCrossEntropyLoss", &[&absurd, &labels]);
    assert_fails(
        graph.add_gradients(&[&loss], &[&absurd], None, None),
        Code::ResourceExhausted,
        &["no room"],
    );
    Ok(())
}

#[test]
fn gradients_take_seeds_and_a_new_prefix() -> Result<()> {
    let graph = Graph::new(&cpu().0);
    let [x, seed, unused] = [(); 3].map(|()| graph.placeholder(SCALAR).unwrap());
    let y = add(&graph, "Mul", &[&x, &x]);
    let found =
        graph.add_gradients(&[&y, &x], &[&x, &unused], Some(&[&seed, &seed]), Some("back"))?;
    let [Some(gradient), None] = &found[..] else { panic!("{found:?}") };
    assert_eq!(evaluate(&graph, &[(&x, 3.0), (&seed, 10.0)], &[gradient])?, [70.0]);
    assert_eq!(graph.find(&gradient.name())?.name(), gradient.name());
    assert_fails(
        graph.add_gradients(&[&y], &[&x], None, Some("back")),
        Code::AlreadyExists,
        &["back"],
    );
    let first = slope(&graph, &y, &x);
    let second = slope(&graph, &first, &x);
    assert_eq!(
        [gradient, &first, &second].map(|value| value.name().split('/').next().unwrap().to_owned()),
        ["back", "gradients", "gradients_1"]
    );
    assert_eq!(evaluate(&graph, &[(&x, 3.0)], &[&first, &second])?, [6.0, 2.0]);
    Ok(())
}

#[test]
fn a_failed_call_leaves_the_graph_as_it_was() -> Result<()> {
    let graph = Graph::new(&cpu().0);
    let x = graph.placeholder(SCALAR)?;
    let own = graph.add_declared(&Op::new("nobody.Knows"), &[&x], &[SCALAR])?.remove(0);
    let y = add(&graph, "Tanh", &[&own]);
    for prefix in [None, Some("back")] {
        assert_fails(
            graph.add_gradients(&[&y], &[&x], None, prefix),
            Code::Unimplemented,
            &["nobody.Knows"],
        );
    }
    assert_fails(
        graph.add_gradients(&[&y], &[&own], Some(&[]), None),
        Code::InvalidArgument,
        &["0 seeds"],
    );
    assert_eq!(graph.node_count(), 3);
    assert_eq!(slope(&graph, &y, &own).name(), "gradients/Tanh/Mul_1");
    graph.add_gradients(&[&y], &[&own], None, Some("back")).map(drop)
}

#[test]
fn a_long_chain_is_built_differentiated_run_and_dropped() {
    on_a_small_stack(|| {
        let graph = Graph::new(&cpu().0);
        let x = graph.placeholder(SCALAR).unwrap();
        let y = (0..100_000).fold(x.clone(), |sum, _| add(&graph, "Add", &[&sum, &x]));
        assert_eq!(
            evaluate(&graph, &[(&x, 2.0)], &[&y, &slope(&graph, &y, &x)]).unwrap(),
            [200_002.0, 100_001.0]
        );
        // Then only the last value holds the chain.
        drop(graph);
    });
}
