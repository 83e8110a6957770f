# The check targets. `help` is what `./scons -h` says. `driver` names a function in drivers/ that
# takes the target's name and the plan, and returns a `drivers.targets.Check`.

check:
  help: run the acceptance suite on the built torch
  driver: drivers.targets.plan_acceptance

check-upstream:
  help: run PyTorch's own tests
  driver: drivers.targets.plan_upstream

check-regressions:
  help: run the tests of the faults that our patches fix
  driver: drivers.regressions.plan_regressions

check-official:
  help: compare values, strides, errors, times and imports with the official 2.6.0's
  driver: drivers.comparison.plan_official

check-today:
  help: compare values, strides and errors with those of today's PyTorch
  driver: drivers.comparison.plan_today

check-transformers:
  help: compare distilgpt2's logits and training with the official torch's
  driver: drivers.targets.plan_transformers

check-libraries:
  help: run transformers, torchvision and others, beside the official torch
  driver: drivers.targets.plan_libraries

check-packages:
  help: run torchvision's and torchaudio's own tests (linux-host)
  driver: drivers.targets.plan_packages

check-scipy:
  help: run a sample of SciPy's and scikit-learn's own tests (the emulator)
  driver: drivers.scientific.plan_scipy

check-examples:
  help: build the C++ examples with CMake, and run them
  driver: drivers.targets.plan_examples

check-xcframework:
  help: link the C++ examples against each slice of the zipped xcframeworks
  driver: drivers.targets.plan_xcframework

check-sources:
  help: compile our own C++ files, and no more of upstream's than our headers need
  driver: drivers.own_sources.plan_own_sources
