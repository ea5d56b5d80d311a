from playjax.cli import main

main()
