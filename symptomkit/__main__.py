from symptomkit.cli import main

main()
