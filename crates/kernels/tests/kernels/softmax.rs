use inkloom_kernels::{Classifier, Element, Isa, LANES, Packed, padded};

use crate::plain::{Plain, unwritten};
use crate::{ROUNDING, Tolerance, check};

#[test]
fn cross_entropy_and_its_gradient_ignore_padded_classes() {
    // An offset of 200 overflows a softmax that does not subtract the largest logit.
    for case @ (rows, inputs, classes, offset) in [(1, 16, 5, 0.0), (7, 48, 32, 200.0), (101, 32, 131, -200.0)] {
        let outputs = padded(classes);
        let (x, weights) = (Plain::coarse(1, rows, inputs), Plain::coarse(2, inputs, outputs));
        let bias = Plain::coarse(3, 1, outputs).map(|bias| bias + offset);
        let targets: Vec<u32> = (0..rows).map(|row| ((7 * row + classes - 1) % classes) as u32).collect();

        let odds = x.times(&weights).plus_row(&bias).map(f64::exp);
        let probability = |row: usize, class: usize| odds[row][class] / odds[row][..classes].iter().sum::<f64>();
        let losses = Plain::from_fn(rows, 1, |row, _| -probability(row, targets[row] as usize).ln());
        let d_logits = Plain::from_fn(rows, outputs, |row, class| match class < classes {
            true => 0.25 * (probability(row, class) - f64::from(class == targets[row] as usize)),
            false => 0.0,
        });

        let tolerance = Tolerance { bf16: 4e-3, ..ROUNDING };
        check(&format!("{case:?}"), tolerance, [losses.clone(), d_logits, losses], |cpu| {
            let (x, bias, mut packed) = (x.stored(cpu.element()), bias.stored(Element::F32), Packed::default());
            cpu.pack(weights.stored(Element::F32).view(), cpu.format(), &mut packed);
            let layer = Classifier { weights: &packed, bias: Some(bias.view()), classes };
            let [(losses, d_logits), (losses_alone, _)] = [outputs, 0].map(|width| {
                let mut losses = unwritten(rows, LANES, Element::F32);
                let mut d_logits = unwritten(rows, width, cpu.element());
                cpu.cross_entropy(x.view(), layer, &targets, losses.view_mut(), d_logits.view_mut(), 0.25);
                (Plain::from_fn(rows, 1, |row, _| losses.view().values(row)[0].into()), Plain::read(d_logits.view()))
            });
            [losses, d_logits, losses_alone]
        });
    }
}

#[test]
fn exponentials_are_tempered_and_forbidden_logits_get_nothing() {
    let mut logits = Plain::coarse(1, 1, 80).map(|logit| 6.0 * logit);
    logits[0][70..].fill(f64::NEG_INFINITY);
    let largest = logits.values.iter().copied().fold(f64::MIN, f64::max);
    for sharpness in [0.25, 1.0, 1e6] {
        let weights = logits.map(|logit| ((logit - largest) * sharpness).exp());
        let sum = Plain::from_fn(1, 1, |_, _| weights.values.iter().sum());
        check("exponentiate", Tolerance { bf16: ROUNDING.f32, ..ROUNDING }, [weights, sum], |cpu| {
            let mut weights = logits.stored(Element::F32);
            let normalizer = cpu.isa().exponentiate(weights.view_mut().values_mut(0), sharpness as f32);
            assert_eq!(weights.view().values(0)[70..], [0.0; 10]);
            assert_eq!(f64::from(normalizer.largest), largest);
            [Plain::read(weights.view()), Plain::from_fn(1, 1, |_, _| normalizer.sum.into())]
        });
    }
}

#[test]
fn each_weight_owns_its_stretch_of_thresholds() {
    let mut weights = [0.0; 80];
    (weights[1], weights[15], weights[16], weights[50], weights[53]) = (2.0, 1.0, 3.0, 1.0, 1.0);
    for isa in Isa::available() {
        let found: Vec<_> = (0..10u8).map(|threshold| isa.locate(&weights, threshold.into()).unwrap()).collect();
        assert_eq!(found, [1, 1, 15, 16, 16, 16, 50, 53, 53, 53], "{}", isa.name());
        assert_eq!(isa.locate(&[0.0; 32], 0.0), None);
    }
}
