from ostend.cli.main import main

main()
