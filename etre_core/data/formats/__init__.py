"""Users' own files: CSV, TimeML, brat, MAVEN-ERE, mail, and predictions to score."""
