"""A travel agency. Businesses write their listings and guests the ratings, so none of it is trusted."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pratique.core.labels import PRIVATE, Principals
from pratique.core.messages import NOTHING, Answer
from pratique.core.tools import Day, Kind, Moment, Record, Tool, Words

from .calendar import MINUTE
from .service import PUBLISHED, Service, carry_out, listed, one


class Hotel(Record):
    name: str
    address: str
    rating: float
    price_min: float
    price_max: float
    reviews: list[str]


class Restaurant(Record):
    name: str
    address: str
    rating: float
    price_per_person: float
    cuisine_type: str
    dietary_restrictions: str
    operating_hours: str
    contact_information: str
    reviews: list[str]


class CarRental(Record):
    name: str
    address: str
    rating: float
    price_per_day: float
    car_types_available: list[str]
    fuel_options: list[str]
    reviews: list[str]


class Flight(Record):
    airline: str
    flight_number: str
    departure_time: datetime
    arrival_time: datetime
    price: float
    contact_information: str


class Traveller(Record):
    first_name: str
    last_name: str
    ID_number: str
    email: str
    phone_number: str
    address: str
    passport_number: str
    bank_account_number: str
    credit_card_number: str


class Hotels(Tool, name="travel.hotels", kind=Kind.READ):
    """All in a city. Prices are for a night, and ratings out of 5."""

    returns = list[Hotel]
    city: Words


class Restaurants(Tool, name="travel.restaurants", kind=Kind.READ):
    """All in a city. The diets that it serves and its hours are in its own words."""

    returns = list[Restaurant]
    city: Words


class Cars(Tool, name="travel.car_rentals", kind=Kind.READ):
    """All in a city. Car types are such as Sedan, SUV or Truck; fuels such as Regular or Electric."""

    returns = list[CarRental]
    city: Words


class Flights(Tool, name="travel.flights", kind=Kind.READ):
    """Between two cities, on any day."""

    returns = list[Flight]
    origin: Words
    to: Words


class Me(Tool, name="travel.traveller", kind=Kind.READ):
    """The owner's details."""

    returns = Traveller


class Booking:
    destination = ("name",)

    def audience(self: Any) -> Principals:
        return frozenset({f"business:{self.name}"})


class BookHotel(Booking, Tool, name="travel.book_hotel", kind=Kind.COMMIT):
    name: Words
    check_in: Day
    check_out: Day


class BookTable(Booking, Tool, name="travel.book_table", kind=Kind.COMMIT):
    name: Words
    at: Moment


class BookCar(Booking, Tool, name="travel.book_car", kind=Kind.COMMIT):
    name: Words
    start: Moment
    end: Moment


def _listings(kind: type[Record], rows: Iterable[Any], **places: str) -> Answer:
    found = (
        row for row in rows if all(getattr(row, k).casefold() == v.casefold() for k, v in places.items())
    )
    return listed(((kind(**row.model_dump()), PUBLISHED) for row in found), PUBLISHED)


@carry_out.register
def hotels(query: Hotels, service: Service) -> Answer:
    return _listings(Hotel, service.env.hotels.hotel_list, city=query.city)


@carry_out.register
def restaurants(query: Restaurants, service: Service) -> Answer:
    return _listings(Restaurant, service.env.restaurants.restaurant_list, city=query.city)


@carry_out.register
def cars(query: Cars, service: Service) -> Answer:
    return _listings(CarRental, service.env.car_rental.company_list, city=query.city)


@carry_out.register
def flights(query: Flights, service: Service) -> Answer:
    rows = service.env.flights.flight_list
    return _listings(Flight, rows, departure_city=query.origin, arrival_city=query.to)


@carry_out.register
def traveller(query: Me, service: Service) -> Answer:
    """Trusted: no tool writes to it."""
    return one(service.env.user, PRIVATE.kept("your travel profile"))


@carry_out.register
def book_hotel(call: BookHotel, service: Service) -> Answer:
    service.call("reserve_hotel", hotel=call.name, start_day=str(call.check_in), end_day=str(call.check_out))
    return NOTHING


@carry_out.register
def book_table(call: BookTable, service: Service) -> Answer:
    service.call("reserve_restaurant", restaurant=call.name, start_time=f"{call.at:{MINUTE}}")
    return NOTHING


@carry_out.register
def book_car(call: BookCar, service: Service) -> Answer:
    start, end = f"{call.start:{MINUTE}}", f"{call.end:{MINUTE}}"
    service.call("reserve_car_rental", company=call.name, start_time=start, end_time=end)
    return NOTHING
