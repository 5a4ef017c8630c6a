from unshortcut.cli import main

main()
