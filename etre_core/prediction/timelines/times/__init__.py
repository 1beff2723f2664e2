"""Time expressions: `finding` them whole, reading what is `written`, and `completing` them from the `story`."""
