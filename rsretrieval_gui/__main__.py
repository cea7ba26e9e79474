from rsretrieval_gui.cli.app import main

main()
