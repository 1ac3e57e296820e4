from nncts.cli.app import main

main()
