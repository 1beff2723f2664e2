"""Generated sentences whose words fix the order of their events. They are synthetic, and labelled by their template."""
