from leafcheck.cli.main import main

main()
