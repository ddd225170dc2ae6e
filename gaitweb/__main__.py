from gaitweb.cli import main

main()
