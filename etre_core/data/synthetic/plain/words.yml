# The words of the generated sentences, all written by a language model. They are combined at random, so that nothing but
# a sentence's form tells its order. Each list is dealt into train, dev and test by place: see `clauses.py`.

# A verb's past tense and past participle, where they do not end in -ed.
irregular: >
  begin began begun, bite bit bitten, blow blew blown, break broke broken, bring brought brought, build built built,
  burst burst burst, buy bought bought, catch caught caught, choose chose chosen, come came come, cut cut cut,
  dig dug dug, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed fed,
  find found found, flee fled fled, fly flew flown, freeze froze frozen, give gave given, go went gone, grow grew grown,
  hang hung hung, hear heard heard, hide hid hidden, hit hit hit, hold held held, lay laid laid, leave left left,
  lend lent lent, light lit lit, lose lost lost, make made made, meet met met, pay paid paid, put put put, quit quit quit,
  read read read, ride rode ridden, ring rang rung, rise rose risen, run ran run, see saw seen, sell sold sold,
  send sent sent, set set set, shake shook shaken, shut shut shut, sing sang sung, sink sank sunk, sit sat sat,
  sleep slept slept, speak spoke spoken, split split split, spread spread spread, stand stood stood, steal stole stolen,
  strike struck struck, sweep swept swept, swim swam swum, take took taken, teach taught taught, tear tore torn,
  tell told told, throw threw thrown, wake woke woken, win won won, withdraw withdrew withdrawn, write wrote written
# Verbs that double their last letter before -ed and -ing.
doubled: >
  admit ban begin cancel chop cut dig drop enrol grab hit hug jam log nod put quit run scan set ship shut sit slip snap
  split stop submit swim transfer travel trip win wrap

# Who may do any of the deeds. One that ends in "s" is plural, so no name does.
people: >
  she, he, Nadia, Oleg, Priya, Tom, Mr. Okafor, Mrs. Lindqvist, Dr. Haddad, Ms. Ferreira, Chen, Maria Duarte, Kofi,
  Hannah, Yusuf, Grace, Professor Adeyemi, Ingrid, Paolo, Sam, Wei Ling, Amara, John Pell, Rosa, Viktor, Leila, Noah,
  the nurse, the mayor, the pilot, the teacher, the farmer, the manager, the driver, the patient, the judge, the clerk,
  the engineer, the captain, the boy, the girl, the old man, the young woman, a neighbour, a witness, a customer,
  a technician, the surgeon, the chef, the minister, the senator, the coach, the owner, the guard, the author,
  the painter, the suspect, my sister, my uncle, his mother, her father, our guide, their daughter, the night porter,
  the company, the council, the team, the committee, the crew, the government, the hospital, the school, the union,
  the army, the museum, the agency, the family, the board, Halden Steel, Brightwater Group, the city, the club,
  the workers, the students, officers, firefighters, the children, the visitors, investigators, the doctors, residents,
  the soldiers, rescuers, the twins, two men, protesters, the players, officials, the researchers, volunteers, we, they, I

# A verb and its object, which can also be put in the passive.
acts: >
  open the gate, close the road, lock the door, sign the contract, publish the report, sell the house, buy a van,
  repair the roof, paint the fence, wash the dishes, write a letter, read the file, send the invoice, pay the bill,
  call an ambulance, cancel the order, approve the budget, reject the offer, launch the satellite, win the prize,
  lose the key, find the wallet, break the window, build a bridge, clean the wound, check the valve, test the alarm,
  replace the filter, install the update, restart the server, delete the backup, print the tickets, pack the boxes,
  load the truck, unload the cargo, light the fire, cook the rice, bake a cake, eat the soup, drink the tea,
  feed the horses, water the plants, plant the trees, harvest the wheat, cut the rope, tie the boat, raise the flag,
  lower the price, announce the results, deny the charges, file a complaint, hire a lawyer, dismiss the case,
  arrest a man, release the prisoners, question the driver, search the flat, evacuate the building, seal the tunnel,
  inspect the site, measure the pressure, record the song, film the scene, finish the novel, start the engine,
  stop the train, park the car, board the plane, cross the river, climb the hill, visit the island, leave the office,
  enter the hall, reach the summit, join the navy, found a charity, marry a dentist, meet the ambassador,
  thank the staff, warn the tenants, tell the truth, ask a question, answer the phone, hear a noise, see the smoke,
  notice the leak, report the theft, discover the error, fix the bug, take the medicine, give a speech, make a promise,
  receive a parcel, deliver the mail, borrow a ladder, lend the money, return the books, collect the samples,
  examine the child, admit a woman, discharge the baby, prescribe antibiotics, remove the stitches, scan the documents,
  diagnose the infection, treat the burns, order a biopsy, increase the dose, transfer the funds, submit the form,
  accept the job, refuse the bribe, ban the drug, pass the law, elect a leader, appoint a deputy, sue the landlord,
  fine the contractor, acquire a rival, recall the toys, ship the parts, design the logo, invent a pump, patent the device,
  translate the poem, teach the class, study the map, draw a plan, choose a name, change the tyre, fill the bottle,
  empty the bins, sweep the yard, fold the sheets, hang the picture, move the piano, drop the tray, catch the ball,
  throw a stone, kick the chair, score a goal, ring the bell, blow the whistle, sing the anthem, play a waltz,
  hide the letters, steal a bicycle, burn the papers, bury the treasure, dig a well, chop the onions, pour the wine,
  serve dinner, set the table, wrap the gift, book a room, rent a cottage, host the final, attend the lecture,
  miss the bus, block the entrance, attack the fort, capture the town, rescue the climbers, destroy the dam,
  restore the chapel, reopen the mine, demolish the tower, suspend the service, resume the talks, confirm the booking,
  count the votes, issue a warning, withdraw the claim, earn a degree, complete the course, adopt a puppy, grab a coat,
  hug the winner, shut the shutters, hold a meeting, bring the tools, tear the page, shake the jar, ride the mule,
  develop a rash, suffer a stroke, isolate the circuit, drain the pool, notify the insurer, post the photos
# A verb that has no object, with what follows it.
moves: >
  arrive, leave, resign, retire, laugh, cry, faint, apologise, smile, nod, wave, shout, sneeze, pray, complain, agree,
  recover, graduate, emigrate, surrender, escape, return, protest, vote, testify, die, wake up, sit down, stand up,
  fall asleep, go home, come back, run away, give up, set off, check in, log out, slip on the stairs, move to Lisbon,
  fly to Nairobi, drive to the coast, walk to the station, travel to Peru, swim to the shore, speak to the press,
  sleep on the sofa, work in a mill, settle in Leeds, apply for a visa, call for help, look out of the window,
  knock on the door, flee across the border, quit, dance, go bankrupt, arrive at the clinic, turn off the lights,
  pick up the phone, put on a helmet, trip over a cable, wait outside, appear in court, enrol at the academy
# A subject of its own, and its verb.
happenings: >
  the alarm/ring, the lights/go out, the power/fail, the river/flood, the rain/stop, the snow/melt, the wind/drop,
  the sun/rise, the fog/lift, the ice/crack, the lake/freeze, the volcano/erupt, the ground/shake, the wall/collapse,
  the pipe/burst, the boiler/explode, the engine/stall, the brakes/jam, the tyre/blow, the cable/snap, the ship/sink,
  the plane/land, the train/depart, the bus/arrive, the lorry/overturn, the rocket/lift off, the door/open,
  the shop/close, the factory/reopen, the concert/begin, the war/end, the film/start, the talks/break down,
  the fever/return, the swelling/subside, the pain/worsen, the bleeding/stop, her symptoms/improve, the rash/fade,
  his pulse/slow, the tumour/grow, the virus/spread, the shares/fall, profits/double, the market/recover, sales/climb,
  the currency/weaken, the database/crash, the website/go down, the backup/finish, the sensor/trip, the battery/die,
  the pump/start, the reservoir/overflow, the kettle/boil, the bread/burn, the dog/bark, the cat/jump, the baby/wake,
  the phone/buzz, the letter/come, the guests/leave, the audience/applaud, the curtain/fall, the tide/turn,
  the fire/break out, the smoke/clear, lightning/strike, a tree/fall, the roof/leak, the band/split up, the lease/expire,
  the law/take effect, the verdict/come in, the roses/bloom, the eggs/hatch, the signal/change, the screen/flicker
# Events that are nouns.
nouns: >
  election, meeting, wedding, funeral, earthquake, flood, explosion, crash, strike, trial, hearing, operation, scan,
  examination, interview, inspection, audit, merger, sale, launch, ceremony, concert, match, race, parade, festival,
  attack, invasion, ceasefire, riot, arrest, vote, debate, speech, announcement, outage, upgrade, accident, fire,
  drought, harvest, voyage, flight, visit, lunch, exam, rehearsal, transplant, injection, divorce, robbery, auction,
  summit, landing, evacuation, collision, recession, renovation, diagnosis, delivery
# What may follow any clause.
tails: >
  in Oslo, in the village, near the harbour, at the depot, on the second floor, without warning, as planned, again,
  for the first time, in a hurry, quietly, at last, in the north of the country, with some difficulty, by mistake,
  despite the cold, in front of a small crowd, to everyone's surprise, at the main site, unexpectedly, in ward 7,
  on line 2, outside the capital, for reasons that remain unclear, with the help of a friend, on Route 66
# What may stand before a sentence.
openings: >
  Police said, A spokesman said that, The report says that, According to the log_, Witnesses say, In the end_,
  It appears that, Records show that, As expected_, Sadly_, She recalled that, In fact_, The inquiry found that
