from cliquescope.cli import main

main()
