from gpumuster.cli import main

main()
