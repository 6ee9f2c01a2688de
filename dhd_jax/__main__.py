from dhd_jax.cli.main import main

main()
