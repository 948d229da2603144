from tabletwin.cli import main

main()
