# A fixed sample of SciPy's and scikit-learn's own tests. upstream.yaml explains the keys.
scipy_algebra:
  sample:
    - {tests: scipy.linalg.tests.test_basic.*, take: 21}
    - {tests: scipy.linalg.tests.test_decomp.*, take: 21}
    - {tests: scipy.linalg.tests.test_blas.*, take: 21}
    - {tests: scipy.linalg.tests.test_lapack.*, take: 21}
    - {tests: scipy.linalg.tests.test_matfuncs.*, take: 21}
    - {tests: scipy.linalg.tests.test_solvers.*, take: 21}
    - {tests: scipy.sparse.tests.test_construct.*, take: 21}
    - {tests: scipy.sparse.tests.test_sparsetools.*, take: 21}
    - {tests: scipy.sparse.linalg._dsolve.tests.test_linsolve.*, take: 21}
    - {tests: scipy.sparse.linalg._eigen.arpack.tests.test_arpack.*, take: 21}
    - {tests: scipy.sparse.linalg._isolve.tests.test_iterative.*, take: 21}
    - {tests: scipy.sparse.csgraph.tests.test_shortest_path.*, take: 21}
    - {tests: scipy.optimize.tests.test_optimize.*, take: 21}
    - {tests: scipy.optimize.tests.test_least_squares.*, take: 21}
    - {tests: scipy.optimize.tests.test_linprog.*, take: 21}
    - {tests: scipy.optimize.tests.test_zeros.*, take: 21}
    - {tests: scipy.integrate.tests.test_quadpack.*, take: 21}
    - {tests: scipy.integrate._ivp.tests.test_ivp.*, take: 21}
scipy_others:
  sample:
    - {tests: scipy.cluster.hierarchy.tests.test_hierarchy.*, take: 21}
    - {tests: scipy.fft.tests.test_basic.*, take: 21}
    - {tests: scipy.interpolate.tests.test_bsplines.*, take: 21}
    - {tests: scipy.interpolate.tests.test_fitpack2.*, take: 21}
    - {tests: scipy.io.tests.test_mmio.*, take: 21}
    - {tests: scipy.io.matlab.tests.test_mio.*, take: 21}
    - {tests: scipy.ndimage.tests.test_filters.*, take: 21}
    - {tests: scipy.ndimage.tests.test_morphology.*, take: 21}
    - {tests: scipy.signal.tests.test_signaltools.*, take: 21}
    - {tests: scipy.signal.tests.test_filter_design.*, take: 21}
    - {tests: scipy.spatial.tests.test_distance.*, take: 21}
    - {tests: scipy.spatial.tests.test_kdtree.*, take: 21}
    - {tests: scipy.spatial.tests.test_qhull.*, take: 21}
    - {tests: scipy.spatial.transform.tests.test_rotation.*, take: 21}
    - {tests: scipy.special.tests.test_basic.*, take: 21}
    - {tests: scipy.special.tests.test_orthogonal.*, take: 21}
    - {tests: scipy.stats.tests.test_stats.*, take: 21}
    - {tests: scipy.stats.tests.test_distributions.*, take: 21}
scikit_learn:
  sample:
    - {tests: sklearn.cluster.tests.test_k_means.*, take: 21}
    - {tests: sklearn.cluster.tests.test_dbscan.*, take: 21}
    - {tests: sklearn.decomposition.tests.test_pca.*, take: 21}
    - {tests: sklearn.decomposition.tests.test_nmf.*, take: 21}
    - {tests: sklearn.ensemble.tests.test_forest.*, take: 21}
    - {tests: sklearn.ensemble._hist_gradient_boosting.tests.test_gradient_boosting.*, take: 21}
    - {tests: sklearn.feature_extraction.tests.test_text.*, take: 21}
    - {tests: sklearn.linear_model.tests.test_logistic.*, take: 21}
    - {tests: sklearn.linear_model.tests.test_coordinate_descent.*, take: 21}
    - {tests: sklearn.metrics.tests.test_pairwise.*, take: 21}
    - {tests: sklearn.metrics.tests.test_classification.*, take: 21}
    - {tests: sklearn.model_selection.tests.test_split.*, take: 21}
    - {tests: sklearn.neighbors.tests.test_neighbors.*, take: 21}
    - {tests: sklearn.preprocessing.tests.test_data.*, take: 21}
    - {tests: sklearn.svm.tests.test_svm.*, take: 21}
    - {tests: sklearn.tree.tests.test_tree.*, take: 21}
    - {tests: sklearn.utils.tests.test_extmath.*, take: 21}
