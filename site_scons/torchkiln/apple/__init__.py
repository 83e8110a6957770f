"""Apple's formats: Mach-O headers, framework bundles, privacy manifests and signatures."""
