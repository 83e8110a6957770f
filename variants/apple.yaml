# What every Apple variant shares.
abstract: on
arch: arm64
bundle_id_prefix: org.torchkiln
