"""The screens, a package each. They open each other only through the app."""
