"""The operators of ai.onnx.ml."""

import numpy as np
from harness import Graph, refusal

ML = {"domain": "ai.onnx.ml"}


def reals(g, count):
    return g.normal(count).tolist()


def forest(g, stem, targets, weight):
    """Three full trees of 7 branches, whose thresholds whole features often equal."""
    modes = ["BRANCH_" + test for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "LEQ")]
    leaves = [(tree, leaf, to) for tree in range(3) for leaf in range(7, 15) for to in targets]
    return ML | {
        "nodes_treeids": np.repeat(range(3), 15).tolist(),
        "nodes_nodeids": [*range(15)] * 3,
        "nodes_modes": (modes + ["LEAF"] * 8) * 3,
        "nodes_featureids": g.rng.integers(0, 4, 45).tolist(),
        "nodes_values": np.round(g.normal(45)).tolist(),
        "nodes_truenodeids": [*range(1, 15, 2), *[0] * 8] * 3,
        "nodes_falsenodeids": [*range(2, 15, 2), *[0] * 8] * 3,
        "nodes_missing_value_tracks_true": [0, 1, 1, 0, 0, 1, 0, *[0] * 8] * 3,
        f"{stem}_treeids": [leaf[0] for leaf in leaves],
        f"{stem}_nodeids": [leaf[1] for leaf in leaves],
        f"{stem}_ids": [leaf[2] for leaf in leaves],
        f"{stem}_weights": [float(weight(value)) for value in g.normal(len(leaves), scale=0.3)],
    }


def test_features_are_prepared(check):
    g = Graph()
    values = g.normal(4, 3)
    values[1] = 0
    x, holes = g.input(values), g.input([[1, np.nan, 3], [np.nan, 2, 7]], "f")
    codes = g.input([[5, -1], [2**40, 0]], np.int64)
    check(
        g,
        *(g.Normalizer(x, norm=norm, **ML) for norm in ("MAX", "L1", "L2")),
        g.Scaler(x, offset=reals(g, 3), scale=reals(g, 3), **ML),
        g.Imputer(holes, replaced_value_float=np.nan, imputed_value_floats=reals(g, 3), **ML),
        g.Imputer(codes, replaced_value_int64=-1, imputed_value_int64s=[9], **ML),
        g.FeatureVectorizer(x, x, inputdimensions=[2, 4], **ML),
        g.OneHotEncoder(codes, cats_int64s=[0, 5, 2**40], **ML),
    )


def test_linear_models_and_support_vector_machines_predict(check):
    g = Graph()
    x = g.random(20, 4)
    linear = ML | {"coefficients": reals(g, 12), "intercepts": reals(g, 3)}
    machine = ML | {"support_vectors": reals(g, 24), "kernel_params": [0.3, 0.5, 3.0]}
    one = machine | {"coefficients": reals(g, 6), "rho": [0.1]}
    three = machine | {"coefficients": reals(g, 12), "rho": reals(g, 3), "kernel_type": "RBF"}
    labels = {"classlabels_ints": [7, 3, 9], "outputs": 2}
    check(
        g,
        g.LinearRegressor(x, targets=3, **linear),
        *g.LinearClassifier(x, post_transform="SOFTMAX", **labels, **linear),
        *(g.SVMRegressor(x, n_supports=6, kernel_type=k, **one) for k in ("POLY", "SIGMOID")),
        *g.SVMClassifier(x, vectors_per_class=[1, 3, 2], **labels, **three),
        *g.SVMClassifier(x, vectors_per_class=[2, 4], classlabels_ints=[4, 2], outputs=2, **one),
    )


def test_trees_take_every_kind_of_branch(check_sizes):
    def build(count):
        g = Graph()
        sums, minima = forest(g, "target", (0, 1), float), forest(g, "target", (0,), float)
        three = forest(g, "class", (0, 1, 2), float) | {"classlabels_int64s": [5, 6, 7]}
        margins = forest(g, "class", (0,), float) | {"classlabels_int64s": [0, 1]}
        values = np.round(g.normal(count, 4))
        values[g.rng.random(values.shape) < 0.1] = np.nan
        x = g.input(values, declared=["n", 4])
        return g, [
            g.TreeEnsembleRegressor(x, n_targets=2, base_values=[1.0, 2.0], **sums),
            g.TreeEnsembleRegressor(x, n_targets=1, aggregate_function="MIN", **minima),
            *g.TreeEnsembleClassifier(x, post_transform="SOFTMAX", outputs=2, **three),
            *g.TreeEnsembleClassifier(
                x, post_transform="LOGISTIC", base_values=[0.2], outputs=2, **margins
            ),
        ]

    check_sizes(build, (200,))


def test_one_positive_score_for_two_classes_is_a_probability(check):
    """As scikit-learn means it. ONNX Runtime 1.26 takes it for a margin."""
    g = Graph()
    trees = forest(g, "class", (0,), lambda _: 0.1)
    outputs = g.TreeEnsembleClassifier(
        g.random(1, 4), classlabels_int64s=[4, 9], outputs=2, **trees
    )
    check(g, *outputs, expected=[np.int64([4]), np.float32([[0.7, 0.3]])])


def test_a_tree_with_a_cycle_is_refused(tmp_path):
    g = Graph()
    trees = forest(g, "target", (0,), float)
    trees["nodes_truenodeids"][3] = 1
    y = g.TreeEnsembleRegressor(g.random(2, 4), n_targets=1, **trees)
    assert "cycle" in refusal(g.model(y), tmp_path)
